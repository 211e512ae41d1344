/* Writes a FITS image under the input's header. CFITSIO edits the header in memory; it can write only to files of its
   own making, so the pixels, which are raw big-endian numbers, follow from here. */
#include "config.h"
#include "formats/writers.h"

#ifdef CVL_HAVE_CFITSIO

#include "formats/fits.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { CARD_BYTES = 80, MAX_SIP_ORDER = 9 };

/* CFITSIO's calls do nothing once the status is not 0. */
typedef struct header {
    fitsfile *file;
    int status;
    const placement *placement;
} header;

/* ---- World coordinates follow the pixels ---- */

typedef struct keyword {
    char text[FLEN_KEYWORD];
} keyword;

static __attribute__((format(printf, 1, 2))) keyword key(const char *format, ...) {
    keyword k;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(k.text, sizeof k.text, format, arguments);
    va_end(arguments);
    return k;
}

static bool find_number(const header *h, keyword k, double *value) {
    double found;
    if (fits_read_key_dbl(h->file, k.text, &found, NULL, &(int){0}))
        return false;
    *value = found;
    return true;
}

/* A keyword that is absent counts as `otherwise`, or with NaN stays absent. */
static void transform(header *h, keyword k, double otherwise, double shift, double factor) {
    double value = otherwise;
    find_number(h, k, &value);
    if (!isnan(value) && (value + shift) * factor != value)
        fits_update_key_dbl(h->file, k.text, (value + shift) * factor, -16, NULL, &h->status);
}

static bool has_matrix(const header *h, const char *stem, int rank, const char *version) {
    for (int i = 1; i <= rank; i++)
        for (int j = 1; j <= rank; j++)
            if (find_number(h, key("%s%d_%d%s", stem, i, j, version), &(double){0}))
                return true;
    return false;
}

/* FITS counts from 1, so pixel p becomes (p - 1 - offset) / step + 1. */
static void move_pixel(header *h, keyword k, int axis) {
    double step = placement_step(h->placement, axis - 1);
    transform(h, k, NAN, step - 1 - placement_offset(h->placement, axis - 1), 1 / step);
}

static void move_system(header *h, int rank, const char *version) {
    bool has_pc = has_matrix(h, "PC", rank, version), has_cd = has_matrix(h, "CD", rank, version);
    for (int j = 1; j <= rank; j++) {
        double step = placement_step(h->placement, j - 1);
        if (!find_number(h, key("CRPIX%d%s", j, version), &(double){0}))
            continue;
        move_pixel(h, key("CRPIX%d%s", j, version), j);
        if (!has_pc)
            transform(h, key("CDELT%d%s", j, version), has_cd ? NAN : 1, 0, step);
        for (int i = 1; i <= rank; i++) {
            transform(h, key("CD%d_%d%s", i, j, version), NAN, 0, step);
            transform(h, key("PC%d_%d%s", i, j, version), has_pc && i == j ? 1 : NAN, 0, step);
        }
    }
}

/* The SIP convention's polynomials are in pixels from the reference one. */
static void scale_distortion(header *h) {
    static const char *const stems[] = {"A", "B", "AP", "BP"};
    double step[] = {placement_step(h->placement, 0), placement_step(h->placement, 1)};
    for (int i = 0; i < 4 && (step[0] != 1 || step[1] != 1); i++)
        for (int p = 0; p <= MAX_SIP_ORDER; p++)
            for (int q = 0; p + q <= MAX_SIP_ORDER; q++)
                transform(h, key("%s_%d_%d", stems[i], p, q), NAN, 0, pow(step[0], p) * pow(step[1], q) / step[i % 2]);
}

static void move_coordinates(header *h, int rank) {
    move_system(h, rank, "");
    for (char version[2] = "A"; version[0] <= 'Z'; version[0]++)
        move_system(h, rank, version);
    scale_distortion(h);
    for (int j = 1; j <= rank; j++) { /* IRAF's map from the detector's pixels */
        move_pixel(h, key("LTV%d", j), j);
        for (int i = 1; i <= rank; i++)
            transform(h, key("LTM%d_%d", j, i), NAN, 0, 1 / placement_step(h->placement, j - 1));
    }
}

/* ---- Headers ---- */

/* Not those that describe how the input was stored, or what its values were. */
static bool still_holds(const header *h, char *card) {
    switch (fits_get_keyclass(card)) {
    case TYP_STRUC_KEY:
    case TYP_CMPRS_KEY:
    case TYP_SCAL_KEY:
    case TYP_NULL_KEY:
    case TYP_RANG_KEY:
    case TYP_CKSUM_KEY:
        return false;
    case TYP_WCS_KEY:
        return h->placement->rank > 0;
    default:
        return true;
    }
}

static void add_cards(header *h, const blob *cards) {
    for (size_t at = 0; at + CARD_BYTES <= cards->size; at += CARD_BYTES) {
        char card[FLEN_CARD];
        snprintf(card, sizeof card, "%.*s", CARD_BYTES, cards->data + at);
        if (still_holds(h, card))
            fits_write_record(h->file, card, &h->status);
    }
}

static void set_lengths(header *h, const array *form, bool real) {
    for (int d = 0; d < form->rank; d++)
        fits_modify_key_lng(h->file, key("NAXIS%d", form->rank - d).text, real ? form->shape[d] : 0, "&", &h->status);
}

static bool pad_block(output_file *out, int filler) {
    char padding[FITS_BLOCK_BYTES];
    memset(padding, filler, sizeof padding);
    return output_write(out, padding,
                        (size_t)((FITS_BLOCK_BYTES - out->position % FITS_BLOCK_BYTES) % FITS_BLOCK_BYTES));
}

/* The unit is empty but for the moment of the copy, or CFITSIO would make room for the pixels. */
static bool write_unit(header *h, output_file *out, const array *form, const blob *cards) {
    blob text = {0};
    fits_create_imgll(h->file, type_is_double(form->type) ? DOUBLE_IMG : FLOAT_IMG, form->rank,
                      (LONGLONG[ARRAY_MAX_DIMS]){0}, &h->status);
    while (fits_delete_key(h->file, "COMMENT", &(int){0}) == 0) /* CFITSIO's own */
        ;
    add_cards(h, cards);
    move_coordinates(h, form->rank);
    fits_set_hdustruc(h->file, &h->status);
    set_lengths(h, form, true);
    bool done = fits_is_fine(h->status) && fits_copy_cards(h->file, &text) && output_write(out, text.data, text.size) &&
                pad_block(out, ' ');
    set_lengths(h, form, false);
    free(text.data);
    return done;
}

bool fits_begin(sink *s) {
    const metadata *m = s->settings.metadata;
    if (s->form.shape[0] == 0)
        return format_fail("a FITS image cannot be empty");
    void *memory = NULL;
    size_t size = 0;
    header h = {.placement = &s->settings.placement};
    fits_create_memfile(&h.file, &memory, &size, FITS_BLOCK_BYTES, realloc, &h.status);
    bool done = fits_is_fine(h.status) &&
                (!m->fits_primary.data || write_unit(&h, &s->output, &(array){0}, &m->fits_primary)) &&
                write_unit(&h, &s->output, &s->form, &m->fits_header);
    if (h.file)
        fits_close_file(h.file, &(int){0});
    free(memory);
    return done;
}

bool fits_write(sink *s, const array *run) {
    uint8_t stored[1 << 16];
    sample_code code = {'f', (int)type_bytes(run->type), true};
    array all = array_flattened(run);
    for (int64_t done = 0, step = (int64_t)sizeof stored / code.bytes; done < all.shape[0]; done += step) {
        array piece = array_slice(&all, 0, done, all.shape[0] - done < step ? all.shape[0] - done : step);
        samples_encode(stored, &piece, code, NULL);
        if (!output_write(&s->output, stored, (size_t)(piece.shape[0] * code.bytes)))
            return false;
    }
    return true;
}

bool fits_end(sink *s, bool keep) { return keep && pad_block(&s->output, 0); }

#endif

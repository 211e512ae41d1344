/* Reads an image of a FITS file, through CFITSIO. Values are physical ones, and BLANK is NaN. */
#include "config.h"
#include "formats/readers.h"

#ifdef CVL_HAVE_CFITSIO

#include "formats/fits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

bool fits_is_fine(int status) {
    char text[FLEN_STATUS];
    if (status == END_OF_FILE || status == READ_ERROR || status == NO_END)
        return format_fail("it is cut short");
    fits_get_errstatus(status, text);
    return status == 0 || format_fail("CFITSIO: %s", text);
}

bool fits_copy_cards(fitsfile *file, blob *cards) {
    char *text = NULL;
    int count, status = 0;
    fits_convert_hdr2str(file, 0, NULL, 0, &text, &count, &status); /* a compressed image's, as any other's */
    bool copied = fits_is_fine(status) && blob_set(cards, text, strlen(text));
    fits_free_memory(text, &(int){0});
    return copied;
}

static bool has_pixels(fitsfile *file, int *status) {
    int type = 0, rank = 0;
    LONGLONG first_length = 0; /* 0 in a file of random groups */
    if (fits_get_hdu_type(file, &type, status) || type != IMAGE_HDU || fits_get_img_dim(file, &rank, status) || !rank)
        return false;
    fits_get_img_sizell(file, 1, &first_length, status);
    return first_length > 0;
}

static bool describe_image(source *s, fitsfile *file) {
    static const struct {
        int type;
        sample_code code;
    } types[] = {{BYTE_IMG, {'u', 1}},   {SBYTE_IMG, {'i', 1}},    {SHORT_IMG, {'i', 2}},
                 {USHORT_IMG, {'u', 2}}, {LONG_IMG, {'i', 4}},     {ULONG_IMG, {'u', 4}},
                 {FLOAT_IMG, {'f', 4}},  {LONGLONG_IMG, {'i', 8}}, {ULONGLONG_IMG, {'u', 8}}};
    int rank, type, status = 0;
    LONGLONG lengths[ARRAY_MAX_DIMS];
    fits_get_img_paramll(file, ARRAY_MAX_DIMS, &type, &rank, lengths, &status);
    fits_get_img_equivtype(file, &type, &status);
    if (!fits_is_fine(status))
        return false;
    if (rank > ARRAY_MAX_DIMS)
        return format_fail("it has more than %d axes", ARRAY_MAX_DIMS);
    s->code = (sample_code){'f', 8};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (types[i].type == type)
            s->code = types[i].code;
    int64_t shape[ARRAY_MAX_DIMS];
    for (int d = 0; d < rank; d++)
        shape[d] = lengths[rank - 1 - d];
    s->values = array_dense(sample_code_type(s->code), rank, shape);
    return fits_copy_cards(file, &s->metadata.fits_header);
}

static bool is_packed(source *s) { return !input_matches(&s->file, 0, "SIMPLE"); }

/* Some cameras leave out the padding after the last pixel. */
static bool holds_its_data(source *s, fitsfile *file, bool is_chosen) {
    LONGLONG header, data, end;
    int status = 0, bits;
    fits_get_hduaddrll(file, &header, &data, &end, &status);
    double needed = (double)end, held = (double)input_length(&s->file);
    if (is_chosen && !fits_is_compressed_image(file, &status) && !fits_get_img_type(file, &bits, &status))
        needed = (double)data + array_count(&s->values) * abs(bits) / 8;
    return fits_is_fine(status) && (needed <= held || is_packed(s) ||
                                    format_fail("it is cut short: it needs %.15g bytes, and has %.15g", needed, held));
}

/* By its number from 0, or its EXTNAME. */
static bool is_wanted(const source *s, fitsfile *file, int number) {
    char name[FLEN_VALUE];
    snprintf(name, sizeof name, "%d", number);
    return !s->hdu || strcmp(s->hdu, name) == 0 ||
           (!fits_read_key_str(file, "EXTNAME", name, NULL, &(int){0}) && strcasecmp(s->hdu, name) == 0);
}

/* Moves to it from the primary unit, and counts the units with data on the way. */
static bool find_image(source *s, fitsfile *file, int *others) {
    int status = 0;
    for (int number = 0;; number++) {
        bool is_image = has_pixels(file, &status);
        if (is_image && is_wanted(s, file, number))
            return true;
        *others += is_image || number > 0;
        if (!fits_is_fine(status) || !holds_its_data(s, file, false) ||
            (number == 0 && !fits_copy_cards(file, &s->metadata.fits_primary)))
            return false;
        LONGLONG header, data, end;
        fits_get_hduaddrll(file, &header, &data, &end, &status);
        if (fits_movrel_hdu(file, 1, NULL, &status) && !input_matches(&s->file, end, "XTENSION"))
            return s->hdu ? format_fail("it holds no image with the number or name %s", s->hdu)
                          : format_fail("it holds no image");
        if (status && input_length(&s->file) % FITS_BLOCK_BYTES)
            return format_fail("it is cut short");
    }
}

static void note_other_units(source *s, fitsfile *file, int others) {
    int chosen, status = 0;
    fits_get_hdu_num(file, &chosen);
    while (fits_movrel_hdu(file, 1, NULL, &status) == 0)
        others++;
    if (others)
        snprintf(s->left_out, sizeof s->left_out, "%d more HDU%s (--hdu picks another image)", others,
                 others > 1 ? "s" : "");
    fits_movabs_hdu(file, chosen, NULL, &(int){0});
}

bool fits_open(source *s) {
    int descriptor = input_as_file(&s->file, is_packed(s) ? 1 : FITS_BLOCK_BYTES), status = 0, others = 0;
    if (descriptor < 0)
        return false;
    /* By descriptor, so that no name is taken for an address or a filter. */
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", descriptor);
    fitsfile *file = NULL;
    if (fits_open_diskfile(&file, path, READONLY, &status) && is_packed(s))
        return format_fail("it is compressed, and is not a whole FITS file; unpack it with gunzip");
    s->decoder = file;
    if (status && input_length(&s->file) % FITS_BLOCK_BYTES)
        return format_fail("it is cut short");
    if (!fits_is_fine(status) || !find_image(s, file, &others) || !describe_image(s, file) ||
        !holds_its_data(s, file, true))
        return false;
    note_other_units(s, file, others);
    return true;
}

bool fits_load(source *s) {
    array *a = &s->values;
    if (!array_allocate(a))
        return false;
    /* In floating point, CFITSIO would take infinities for blanks too, and flush subnormals. */
    int stored, status = 0;
    fits_get_img_type(s->decoder, &stored, &status);
    bool has_blanks = stored > 0 || fits_is_compressed_image(s->decoder, &status), is_double = type_is_double(a->type);
    void *blank = is_double ? (void *)&(double){NAN} : &(float){NAN};
    fits_read_img(s->decoder, is_double ? TDOUBLE : TFLOAT, 1, array_elements(a), has_blanks ? blank : NULL, a->data,
                  &(int){0}, &status);
    return fits_is_fine(status);
}

void fits_close(source *s) { fits_close_file(s->decoder, &(int){0}); }

#endif

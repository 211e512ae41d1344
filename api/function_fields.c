/* The fields of a saved function. docs/function-file.md gives both formats. */
#include "api/function_fields.h"

#include "core/view.h"
#include "tune/text.h"

#include <string.h>

enum { TAG_BYTES = 16, FIELD_HEADER_BYTES = TAG_BYTES + CVL_WORD, FORMAT_1_WEIGHTS_AT = 592 };

/* ---- Values ---- */

/* Walks a field's words, so that their order is written once for both directions. Each `pass` function takes a value
   and returns it when writing, and returns the file's when reading. */
typedef struct cursor {
    uint8_t *file; /* NULL while a writer only measures */
    bool writing;
    size_t at, end, first_bad; /* first_bad is 0 until a value is out of range */
} cursor;

static int64_t pass_long(cursor *c, int64_t value) {
    c->at += CVL_WORD;
    if (!c->writing)
        return c->at <= c->end ? (int64_t)cvl_get_little_endian(c->file + c->at - CVL_WORD, CVL_WORD) : 0;
    if (c->file)
        cvl_put_little_endian(c->file + c->at - CVL_WORD, CVL_WORD, (uint64_t)value);
    return value;
}

static int pass_ranged(cursor *c, int64_t value, int low, int high) {
    value = pass_long(c, value);
    if (value >= low && value <= high)
        return (int)value;
    if (!c->first_bad)
        c->first_bad = c->at - CVL_WORD;
    return low;
}

static void pass_reals(cursor *c, int count, double *values) {
    for (int i = 0; i < count; i++) {
        int64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        bits = pass_long(c, bits);
        memcpy(&values[i], &bits, sizeof bits);
    }
}

static void pass_text(cursor *c, char *text, size_t bytes) {
    c->at += bytes;
    if (c->writing && c->file)
        memcpy(c->file + c->at - bytes, text, strnlen(text, bytes - 1));
    else if (!c->writing && c->at <= c->end)
        memcpy(text, c->file + c->at - bytes, bytes - 1);
}

/* ---- Settings ---- */

static void pass_problem(cursor *c, cvl_saved *s) {
    convolo_problem *p = &s->problem;
    p->type = pass_ranged(c, p->type, 0, CONVOLO_C128);
    p->operation = pass_ranged(c, p->operation, 0, CONVOLO_INPUT_GRADIENT);
    p->rank = pass_ranged(c, p->rank, 1, CONVOLO_MAX_FORWARD_RANK);
    p->flags = (unsigned)pass_ranged(c, p->flags, 0, CVL_KNOWN_FLAGS);
    int64_t *counts[] = {&p->batch, &p->in_channels, &p->out_channels, &p->groups};
    for (int i = 0; i < CVL_COUNT(counts); i++)
        *counts[i] = pass_long(c, *counts[i]);
}

static void pass_axes(cursor *c, cvl_saved *s) {
    for (cvl_stated_axis *a = s->problem.axis; a < s->problem.axis + s->problem.rank; a++) {
        int64_t *lengths[] = {&a->n, &a->taps, &a->stride, &a->dilation, &a->output_padding, &a->before, &a->after};
        for (int i = 0; i < CVL_COUNT(lengths); i++)
            *lengths[i] = pass_long(c, *lengths[i]);
        a->padding = pass_ranged(c, a->padding, 0, CONVOLO_PAD_EXPLICIT);
        a->mode = pass_ranged(c, a->mode, 0, CONVOLO_MODE_SYMMETRIC);
    }
}

static void pass_upsampling(cursor *c, cvl_saved *s) {
    for (cvl_stated_axis *a = s->problem.axis; a < s->problem.axis + s->problem.rank; a++)
        a->stuffing = cvl_max(pass_long(c, a->stuffing + 1), 0) - 1;
}

static void pass_factors(cursor *c, cvl_saved *s) {
    s->problem.separable = pass_ranged(c, s->problem.separable, 0, 1);
    for (cvl_stated_axis *a = s->problem.axis; a < s->problem.axis + s->problem.rank; a++)
        a->factor = pass_ranged(c, a->factor, 0, CONVOLO_FACTOR_BOX);
}

static void pass_fill(cursor *c, cvl_saved *s) { pass_reals(c, 2, s->problem.fill); }

static void pass_epilogue(cursor *c, cvl_saved *s) {
    cvl_epilogue *e = &s->problem.epilogue;
    pass_reals(c, 2, e->alpha);
    pass_reals(c, 2, e->beta);
    pass_reals(c, 1, &e->low);
    pass_reals(c, 1, &e->high);
}

static void pass_activation(cursor *c, cvl_saved *s) {
    cvl_epilogue *e = &s->problem.epilogue;
    e->activation = pass_ranged(c, e->activation, 0, CONVOLO_ACTIVATION_TANH);
    pass_reals(c, 1, &e->slope);
}

static void pass_storage(cursor *c, cvl_saved *s) {
    convolo_storage *storage = s->problem.storage;
    for (convolo_array array = CONVOLO_ARRAY_X; array <= CONVOLO_ARRAY_RESIDUAL; array++)
        if (array != CONVOLO_ARRAY_W)
            storage[array] = pass_ranged(c, storage[array], 0, CONVOLO_STORAGE_F64);
}

static void pass_strides(cursor *c, convolo_problem *p, int count) {
    p->layout = pass_ranged(c, p->layout, 0, CONVOLO_CHANNELS_LAST);
    p->has_iodims = pass_ranged(c, p->has_iodims, 0, 1);
    int64_t *strides[] = {p->strides[CONVOLO_ARRAY_X], p->strides[CONVOLO_ARRAY_Y]};
    for (int i = 0; i < CVL_COUNT(strides); i++)
        for (int d = 0; d < count; d++)
            strides[i][d] = pass_long(c, p->has_iodims ? strides[i][d] : 0);
}

static void pass_layout(cursor *c, cvl_saved *s) { pass_strides(c, &s->problem, s->problem.rank + 2); }

static void pass_function(cursor *c, cvl_saved *s) {
    s->has_bias = pass_ranged(c, s->has_bias, 0, 1);
    s->direct_only = pass_ranged(c, s->direct_only, 0, 1);
}

static void pass_hint(cursor *c, cvl_saved *s) {
    cvl_hint *hint = &s->hint;
    _Static_assert(sizeof hint->algorithm == 48 && CVL_MAX_PARAMETERS == 8, "the formats fix these sizes");
    hint->revision = pass_ranged(c, hint->revision, 0, INT32_MAX);
    hint->threads = pass_ranged(c, hint->threads, 0, INT32_MAX);
    for (int i = 0; i < CVL_MAX_PARAMETERS; i++)
        hint->parameters.value[i] = pass_ranged(c, hint->parameters.value[i], INT32_MIN, INT32_MAX);
    pass_text(c, hint->algorithm, sizeof hint->algorithm);
}

/* A field's length may depend on those above it. The arrays come last, in the order of cvl_kept_array. */
static const struct field {
    char tag[TAG_BYTES];
    void (*pass)(cursor *c, cvl_saved *s);
} fields[] = {
    {"Problem", pass_problem},
    {"Axes", pass_axes},
    {"Upsampling", pass_upsampling},
    {"Factors", pass_factors},
    {"Fill", pass_fill},
    {"Epilogue", pass_epilogue},
    {"Activation", pass_activation},
    {"Storage", pass_storage},
    {"Layout", pass_layout},
    {"Function", pass_function},
    {"hint", pass_hint},
    {"Weights"},
    {"Bias"},
    {"Scale"},
};

enum { FIELDS = CVL_COUNT(fields), FIRST_ARRAY = FIELDS - CVL_KEPT_ARRAYS };

/* As in PNG, a tag's first letter tells whether the field changes what the file means. */
static bool is_optional(const char *tag) { return tag[0] >= 'a' && tag[0] <= 'z'; }

static size_t whole_words(size_t bytes) { return (bytes + CVL_WORD - 1) / CVL_WORD * CVL_WORD; }

static convolo_status measure_arrays(cvl_saved *s) {
    cvl_view weights;
    CVL_TRY(cvl_description_view(&s->problem, CONVOLO_ARRAY_W, &weights));
    size_t element = cvl_element_bytes(s->problem.type), per_channel = (size_t)s->problem.out_channels * element;
    s->bytes[CVL_KEPT_WEIGHTS] = (size_t)cvl_view_elements(&weights) * element;
    s->bytes[CVL_KEPT_BIAS] = s->has_bias ? per_channel : 0;
    s->bytes[CVL_KEPT_SCALE] = s->problem.flags & CONVOLO_SCALED ? per_channel : 0;
    return CONVOLO_OK;
}

convolo_status cvl_fields_write(cvl_saved *saved, uint8_t *file, size_t *end) {
    CVL_TRY(measure_arrays(saved));
    *end = CVL_FIELDS_AT;
    for (int i = 0; i < FIELDS; i++) {
        size_t start = *end + FIELD_HEADER_BYTES;
        cursor c = {file, true, start};
        if (i < FIRST_ARRAY) {
            fields[i].pass(&c, saved);
        } else {
            saved->at[i - FIRST_ARRAY] = start;
            c.at += saved->bytes[i - FIRST_ARRAY];
        }
        if (file) {
            memcpy(file + *end, fields[i].tag, TAG_BYTES);
            cvl_put_little_endian(file + *end + TAG_BYTES, CVL_WORD, c.at - start);
        }
        *end = whole_words(c.at);
    }
    return CONVOLO_OK;
}

/* ---- Reading ---- */

static convolo_status check_values(const cursor *c) {
    return c->first_bad ? cvl_bad_file("the value at byte %zu is out of range", c->first_bad) : CONVOLO_OK;
}

static convolo_status check_problem(cvl_saved *s) {
    return measure_arrays(s) == CONVOLO_OK ? CONVOLO_OK
                                           : cvl_bad_file("its problem is invalid: %s", convolo_last_error());
}

static convolo_status read_format_1(cvl_saved *s, const uint8_t *file, size_t end) {
    enum { EPILOGUE_AT = 304 };
    if (end < FORMAT_1_WEIGHTS_AT)
        return cvl_bad_file("it is too short to hold a header");
    cursor c = {(uint8_t *)file, false, CVL_FIELDS_AT, FORMAT_1_WEIGHTS_AT};
    pass_problem(&c, s);
    if (s->problem.rank > CONVOLO_MAX_RANK || s->problem.flags > (CONVOLO_FLIP | CONVOLO_CONJUGATE))
        return cvl_bad_file("its rank or its flags are beyond format 1");
    pass_axes(&c, s);
    c.at = EPILOGUE_AT;
    pass_epilogue(&c, s);
    pass_strides(&c, &s->problem, CONVOLO_MAX_RANK + 2);
    pass_function(&c, s);
    pass_hint(&c, s);
    CVL_TRY(check_values(&c));
    CVL_TRY(check_problem(s));
    for (int i = 0; i < CVL_KEPT_ARRAYS; c.at += s->bytes[i++])
        s->at[i] = c.at;
    return c.at == end ? CONVOLO_OK
                       : cvl_bad_file("its problem needs %zu bytes before the checksum, and it has %zu", c.at, end);
}

/* Gives each field that the file has a cursor. */
static convolo_status find_fields(const uint8_t *file, size_t end, cursor found[FIELDS]) {
    for (size_t at = CVL_FIELDS_AT; at < end;) {
        size_t start = at + FIELD_HEADER_BYTES;
        uint64_t bytes = start <= end ? cvl_get_little_endian(file + at + TAG_BYTES, CVL_WORD) : 0;
        if (start > end || bytes > end - start || whole_words(bytes) > end - start)
            return cvl_bad_file("the field at byte %zu runs past its end", at);
        int i = 0;
        while (i < FIELDS && memcmp(file + at, fields[i].tag, TAG_BYTES) != 0)
            i++;
        char tag[TAG_BYTES + 1] = "";
        memcpy(tag, file + at, TAG_BYTES);
        cvl_make_printable(tag);
        if (i == FIELDS && !is_optional(tag))
            return cvl_bad_file("it has the field \"%s\", which version %s does not know", tag, convolo_version());
        if (i < FIELDS && found[i].file)
            return cvl_bad_file("it has the field \"%s\" twice", tag);
        if (i < FIELDS)
            found[i] = (cursor){(uint8_t *)file, false, start, start + bytes};
        at = start + whole_words(bytes);
    }
    return CONVOLO_OK;
}

static convolo_status read_field(cvl_saved *s, int i, cursor c) {
    size_t start = c.at;
    if (!c.file)
        return is_optional(fields[i].tag) ? CONVOLO_OK : cvl_bad_file("it lacks the field \"%s\"", fields[i].tag);
    if (i < FIRST_ARRAY) {
        fields[i].pass(&c, s);
    } else {
        s->at[i - FIRST_ARRAY] = start;
        c.at += s->bytes[i - FIRST_ARRAY];
    }
    if (c.at != c.end)
        return cvl_bad_file("its problem needs %zu bytes in the field \"%s\", which has %zu", c.at - start,
                            fields[i].tag, c.end - start);
    return check_values(&c);
}

convolo_status cvl_fields_read(cvl_saved *saved, int version, const uint8_t *file, size_t end) {
    *saved = (cvl_saved){0};
    if (version == 1)
        return read_format_1(saved, file, end);
    cursor found[FIELDS] = {0};
    CVL_TRY(find_fields(file, end, found));
    for (int i = 0; i < FIELDS; i++) {
        if (i == FIRST_ARRAY)
            CVL_TRY(check_problem(saved));
        CVL_TRY(read_field(saved, i, found[i]));
    }
    return CONVOLO_OK;
}

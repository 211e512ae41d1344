/* NumPy's .npy files: a magic string, a version, a Python dictionary, then the elements. */
#include "formats/readers.h"
#include "formats/writers.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_HEADER_BYTES = 65536 };
static const char MAGIC[6] = "\x93NUMPY";

typedef struct header {
    sample_code code;
    bool fortran_order;
    int rank;
    int64_t shape[ARRAY_MAX_DIMS];
} header;

/* Skips spaces, then the token if it comes next. */
static bool accept(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    bool found = strncmp(*at, token, strlen(token)) == 0;
    if (found)
        *at += strlen(token);
    return found;
}

typedef char word[32];

/* Only printable text, as it may appear in a message. */
static bool read_string(const char **at, word text) {
    if (!accept(at, "'") && !accept(at, "\""))
        return false;
    char quote = (*at)[-1];
    size_t length = 0;
    for (; (*at)[length] != quote; length++)
        if (length + 1 == sizeof(word) || !isprint((unsigned char)(*at)[length]))
            return false;
    memcpy(text, *at, length);
    text[length] = '\0';
    *at += length + 1;
    return true;
}

/* numpy.dtype takes these as well as a letter and a size, and other writers use them. */
static const char *spelled_with_size(const char *name) {
    static const char *const spellings[][4] = {
        {"b1", "?", "bool", "bool_"},
        {"i1", "b", "int8", "byte"},
        {"u1", "B", "uint8", "ubyte"},
        {"i2", "h", "int16", "short"},
        {"u2", "H", "uint16", "ushort"},
        {"i4", "i", "int32", "intc"},
        {"u4", "I", "uint32", "uintc"},
        {"i8", "q", "int64", "longlong"},
        {"u8", "Q", "uint64", "ulonglong"},
        {"i8", "l", "int", "long"},
        {"u8", "L", "uint", "ulong"},
        {"f2", "e", "float16", "half"},
        {"f4", "f", "float32", "single"},
        {"f8", "d", "float64", "double"},
        {"c8", "F", "complex64", "csingle"},
        {"c16", "D", "complex128", "cdouble"},
        {"f8", "float"},
        {"c16", "complex"},
    };
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++)
        for (int j = 1; j < 4 && spellings[i][j]; j++)
            if (strcmp(name, spellings[i][j]) == 0)
                return spellings[i][0];
    return name;
}

static bool read_descr(const char **at, header *h) {
    word descr;
    if (!read_string(at, descr))
        return format_fail("its elements are records, not plain numbers");
    const char *name = spelled_with_size(descr + (descr[0] && strchr("<>|=", descr[0])));
    char *end = NULL;
    long bytes = name[0] ? strtol(name + 1, &end, 10) : 0;
    bool big_endian = descr[0] == '>' || (descr[0] != '<' && HOST_IS_BIG_ENDIAN);
    h->code = (sample_code){name[0], bytes > 0 && bytes <= 16 && !*end ? (int)bytes : 0, big_endian};
    return sample_code_is_known(h->code) ||
           format_fail("its dtype is '%s'; convolo reads bool, integers, float16 to float64, complex64 and complex128",
                       descr);
}

static bool read_order(const char **at, header *h) {
    h->fortran_order = accept(at, "True");
    return h->fortran_order || accept(at, "False") || format_fail("its fortran_order is neither True nor False");
}

static bool read_shape(const char **at, header *h) {
    bool more = accept(at, "(");
    for (h->rank = 0; more && !accept(at, ")"); h->rank++) {
        if (!isdigit((unsigned char)**at))
            return format_fail("its shape is not a tuple of lengths");
        if (h->rank == ARRAY_MAX_DIMS)
            return format_fail("it has more than %d axes", ARRAY_MAX_DIMS);
        char *end;
        errno = 0;
        h->shape[h->rank] = strtoll(*at, &end, 10);
        if (errno)
            return format_fail("a length in its shape exceeds 64 bits");
        *at = end + (*end == 'L'); /* Python 2's long integers */
        more = accept(at, ",") || **at == ')';
    }
    return more || format_fail("its shape is not a tuple of lengths");
}

static bool parse_header(const char *at, header *h) {
    static const struct {
        const char *key;
        bool (*read)(const char **at, header *h);
    } fields[] = {{"descr", read_descr}, {"fortran_order", read_order}, {"shape", read_shape}};
    enum { FIELDS = sizeof fields / sizeof *fields };
    bool seen[FIELDS] = {false};
    bool more = accept(&at, "{");
    while (more && !accept(&at, "}")) {
        word key;
        if (!read_string(&at, key) || !accept(&at, ":"))
            return format_fail("its header is not a Python dictionary");
        int i = 0;
        while (i < FIELDS && strcmp(key, fields[i].key) != 0)
            i++;
        if (i == FIELDS)
            return format_fail("its header has the unknown key '%s'", key);
        if (!fields[i].read(&at, h))
            return false;
        seen[i] = true;
        more = accept(&at, ",") || *at == '}';
    }
    if (!more)
        return format_fail("its header is not a Python dictionary");
    for (int i = 0; i < FIELDS; i++)
        if (!seen[i])
            return format_fail("its header lacks '%s'", fields[i].key);
    return true;
}

static bool read_next(source *s, void *to, int64_t bytes) {
    s->position += bytes;
    return input_read_exactly(&s->file, s->position - bytes, to, bytes, "header");
}

static bool read_header(source *s, header *h) {
    uint8_t start[8], length[4] = {0};
    if (!read_next(s, start, sizeof start))
        return false;
    if (memcmp(start, MAGIC, sizeof MAGIC) != 0)
        return format_fail("it is not a .npy file");
    if (start[6] < 1 || start[6] > 3 || start[7] != 0)
        return format_fail("it is of .npy version %d.%d; convolo reads 1.0 to 3.0", start[6], start[7]);
    if (!read_next(s, length, start[6] == 1 ? 2 : 4))
        return false;
    size_t bytes = length[0] | (size_t)length[1] << 8 | (size_t)length[2] << 16 | (size_t)length[3] << 24;
    if (bytes > MAX_HEADER_BYTES)
        return format_fail("its header has %zu bytes, and the limit is %d", bytes, MAX_HEADER_BYTES);
    char text[MAX_HEADER_BYTES + 1];
    text[bytes] = '\0';
    return read_next(s, text, (int64_t)bytes) && parse_header(text, h);
}

/* Before any memory is allocated. A pipe's length shows only as it is read. */
static bool holds_its_data(source *s, const header *h) {
    double needed = h->code.bytes, span = needed, held = (double)(s->file.size - s->position);
    for (int d = 0; d < h->rank; d++) {
        needed *= (double)h->shape[d];
        span *= h->shape[d] ? (double)h->shape[d] : 1;
    }
    shape_text shape = shape_as_text(h->rank, h->shape);
    if (s->file.ended && held < needed)
        return format_fail("it is cut short: shape %s needs %.15g bytes of data, and it has %.15g", shape.text, needed,
                           held);
    if (span > 0x1p48)
        return format_fail("an array of shape %s spans %.4g GiB, and the limit is 262144", shape.text, span / 0x1p30);
    if (s->file.ended && input_matches(&s->file, s->position + (int64_t)needed, "\x93NUMPY"))
        snprintf(s->left_out, sizeof s->left_out, "the arrays after its first");
    return true;
}

bool npy_open(source *s) {
    header h = {0};
    if (!read_header(s, &h) || !holds_its_data(s, &h))
        return false;
    array *a = &s->values;
    s->code = h.code;
    *a = array_dense(sample_code_type(h.code), h.rank, h.shape);
    for (int d = 0; h.fortran_order && d < h.rank; d++)
        a->stride[d] = d == 0 ? 1 : a->stride[d - 1] * a->shape[d - 1];
    return true;
}

/* For C order and the host's byte order. Headers of one rank are equally long, so one can be written again when the
   length is known. */
bool npy_begin(sink *s) {
    enum { PREFIX_BYTES = 10, LONGEST = 320 };
    const array *a = &s->form;
    int bytes = (a->rank <= 2   ? 128
                 : a->rank <= 5 ? 192
                                : LONGEST) -
                PREFIX_BYTES; /* the data starts at a multiple of 64 */
    char text[LONGEST + 1] = "\x93NUMPY\1", dictionary[LONGEST - PREFIX_BYTES];
    text[8] = (char)bytes;
    text[9] = (char)(bytes >> 8);
    snprintf(dictionary, sizeof dictionary, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': %s, }",
             HOST_IS_BIG_ENDIAN ? '>' : '<', sample_code_of_array(a).kind, array_element_bytes(a),
             shape_as_text(a->rank, a->shape).text);
    snprintf(text + PREFIX_BYTES, sizeof text - PREFIX_BYTES, "%-*.*s\n", bytes - 1, bytes - 1, dictionary);
    return output_write(&s->output, text, PREFIX_BYTES + (size_t)bytes);
}

bool npy_end(sink *s, bool keep) {
    return keep && (!s->output.has_draft || (output_seek(&s->output, 0, SEEK_SET) == 0 && npy_begin(s)));
}

/* NumPy's .npy files: a magic string, a version, a Python dictionary, then the elements. */
#include "formats/npy.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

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

static bool read_descr(const char **at, header *h) {
    word descr;
    if (!read_string(at, descr))
        return format_fail("its elements are records, not plain numbers");
    const char *name = descr + (descr[0] && strchr("<>|=", descr[0]));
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

static bool read_exactly(FILE *file, void *to, size_t bytes, const char *part) {
    if (fread(to, 1, bytes, file) == bytes)
        return true;
    return ferror(file) ? format_fail("%s", strerror(errno)) : format_fail("it is cut short in its %s", part);
}

static bool read_header(FILE *file, header *h) {
    uint8_t start[8], length[4] = {0};
    if (!read_exactly(file, start, sizeof start, "header"))
        return false;
    if (memcmp(start, MAGIC, sizeof MAGIC) != 0)
        return format_fail("it is not a .npy file");
    if (start[6] < 1 || start[6] > 3 || start[7] != 0)
        return format_fail("it is of .npy version %d.%d; convolo reads 1.0 to 3.0", start[6], start[7]);
    if (!read_exactly(file, length, start[6] == 1 ? 2 : 4, "header"))
        return false;
    size_t bytes = length[0] | (size_t)length[1] << 8 | (size_t)length[2] << 16 | (size_t)length[3] << 24;
    if (bytes > NPY_MAX_HEADER_BYTES)
        return format_fail("its header has %zu bytes, and the limit is %d", bytes, NPY_MAX_HEADER_BYTES);
    char text[NPY_MAX_HEADER_BYTES + 1];
    text[bytes] = '\0';
    return read_exactly(file, text, bytes, "header") && parse_header(text, h);
}

/* Before any memory is allocated. A pipe has no length, so it passes. */
static bool holds_its_data(FILE *file, const header *h) {
    double needed = h->code.bytes;
    for (int d = 0; d < h->rank; d++)
        needed *= (double)h->shape[d];
    off_t start = ftello(file);
    if (start < 0 || fseeko(file, 0, SEEK_END) != 0)
        return true;
    double held = (double)(ftello(file) - start);
    fseeko(file, start, SEEK_SET);
    return held >= needed || format_fail("it is cut short: shape %s needs %.15g bytes of data, and it has %.15g",
                                         shape_as_text(h->rank, h->shape).text, needed, held);
}

static bool read_elements(FILE *file, const array *a, sample_code code) {
    uint8_t stored[1 << 16];
    int64_t total = array_elements(a), step = (int64_t)sizeof stored / code.bytes;
    for (int64_t done = 0; done < total; done += step) {
        array piece = {.type = a->type, .rank = 1, .shape = {total - done < step ? total - done : step}};
        piece.data = (char *)a->data + (size_t)done * type_bytes(a->type);
        if (!read_exactly(file, stored, (size_t)(piece.shape[0] * code.bytes), "data"))
            return false;
        samples_decode(&piece, stored, code, 1);
    }
    return true;
}

bool npy_read(FILE *file, array *a, sample_code *code) {
    header h = {0};
    *a = (array){0};
    if (!read_header(file, &h) || !holds_its_data(file, &h) ||
        !array_create(a, sample_code_type(h.code), h.rank, h.shape, NULL))
        return false;
    for (int d = 0; h.fortran_order && d < h.rank; d++)
        a->stride[d] = d == 0 ? 1 : a->stride[d - 1] * a->shape[d - 1];
    *code = h.code;
    if (read_elements(file, a, h.code))
        return true;
    array_free(a);
    return false;
}

void npy_write_header(FILE *file, convolo_type type, int rank, const int64_t *shape) {
    enum { PREFIX_BYTES = 10 };
    int bytes = (rank <= 2 ? 128 : 192) - PREFIX_BYTES; /* the data starts at a multiple of 64 */
    fwrite(MAGIC, 1, sizeof MAGIC, file);
    fwrite((uint8_t[]){1, 0, (uint8_t)bytes, 0}, 1, 4, file);
    char text[256];
    snprintf(text, sizeof text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': %s, }",
             HOST_IS_BIG_ENDIAN ? '>' : '<', type_is_complex(type) ? 'c' : 'f', type_bytes(type),
             shape_as_text(rank, shape).text);
    fprintf(file, "%-*s\n", bytes - 1, text);
}

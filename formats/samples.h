/* Numbers as files store them, to and from the library's types. */
#ifndef CVL_FORMATS_SAMPLES_H
#define CVL_FORMATS_SAMPLES_H

#include "formats/array.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

typedef struct sample_code {
    char kind; /* NumPy's letter: b, i, u, f or c */
    int bytes; /* of one element; 0 for none */
    bool big_endian;
} sample_code;

bool sample_code_is_known(sample_code code);
static inline bool sample_code_is_integer(sample_code code) { return code.kind != 'f' && code.kind != 'c'; }
/* The type that NumPy promotes it to beside a float32. */
convolo_type sample_code_type(sample_code code);
/* How the library's types lie in memory, and whether a code is one of those. */
static inline sample_code sample_code_of(convolo_type type) {
    return (sample_code){type_is_complex(type) ? 'c' : 'f', (int)type_bytes(type), HOST_IS_BIG_ENDIAN};
}
static inline bool sample_code_is_native(sample_code code) {
    return !sample_code_is_integer(code) && code.bytes >= 4 && code.big_endian == HOST_IS_BIG_ENDIAN;
}
/* The storage type that lies in memory as this code does; CONVOLO_STORAGE_NATIVE if none does, or sample_code_type. */
convolo_storage sample_code_storage(sample_code code);
/* How an array lies in memory. It has no bytes if NumPy has no such type. */
sample_code sample_code_of_array(const array *a);
/* NumPy's name, such as "uint8". */
typedef struct sample_name {
    char text[24];
} sample_name;
sample_name sample_code_name(sample_code code);

/* Fills a dense array of sample_code_type with the stored values times `scale`. */
void samples_decode(const array *to, const void *stored, sample_code code, double scale);

/* What did not fit an output's range. */
typedef struct clipping {
    int64_t count, total;   /* NaNs count, and become 0 */
    double lowest, highest; /* of the values outside the range, and 0 */
    double low, high;       /* the range; both 0 if the output has none */
    bool kept;              /* the format stores the excess, though a player would clip it */
} clipping;

/* Counts the value, and returns it limited to the range. */
double clip(clipping *record, double value);
/* Stores a dense, real array as floats, or as rounded integers of up to 32 bits, for which it needs the record. */
void samples_encode(void *stored, const array *from, sample_code code, clipping *record);
/* A value of [-1, 1] as a signed integer of this many bits. */
int32_t pcm_sample(clipping *record, double value, int bits);

#endif

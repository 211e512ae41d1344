/* The formats of the tools' files, and which of them this build has. */
#ifndef CVL_FORMATS_FORMAT_H
#define CVL_FORMATS_FORMAT_H

#include "formats/error.h"

typedef enum file_format {
    FORMAT_NPY,
    FORMAT_RAW,
    FORMAT_TEXT,
    FORMAT_PNG,
    FORMAT_AUDIO,
    FORMAT_FITS,
    FORMAT_TIFF,
    FORMAT_FUNCTION,
    FORMAT_NAMED /* a kernel such as gaussian:2.5 */
} file_format;

enum { IMAGE_MAX_PIXELS = 1 << 30, MAX_CHANNELS = 1024 };

/* For people to read. */
extern const char formats_in_build[];
#define FORMATS_WRITTEN "npy, png, tif, fits, raw, wav, flac, ogg, aiff, au, caf, w64, rf64"
const char *format_name(file_format format);

/* False, with a message that names the package, if this build lacks the format's library. */
bool format_is_built(file_format format);
/* False if no format is written with this extension, in either case. */
bool format_of_extension(const char *extension, file_format *format);

static inline bool format_is_image(file_format format) { return format == FORMAT_PNG || format == FORMAT_TIFF; }
static inline bool format_is_sound(file_format format) { return format == FORMAT_AUDIO || format == FORMAT_RAW; }

#endif

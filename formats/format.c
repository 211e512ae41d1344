/* The formats of the tools' files, and which of them this build has. */
#include "formats/format.h"

#include "config.h"

#include <string.h>
#include <strings.h>

const char formats_in_build[] = "npy, raw, text"
#ifdef CVL_HAVE_PNG
                                ", PNG"
#endif
#ifdef CVL_HAVE_SNDFILE
                                ", audio"
#endif
#ifdef CVL_HAVE_CFITSIO
                                ", FITS"
#endif
#ifdef CVL_HAVE_TIFF
                                ", TIFF"
#endif
#ifdef CVL_HAVE_SOXR
                                "; resampling"
#endif
    ;

static const struct {
    const char *name, *package;
    const char *extensions[10];
} formats[] = {
    [FORMAT_NPY] = {"NumPy array", NULL, {"npy"}},
    [FORMAT_RAW] = {"raw", NULL, {"raw"}},
    [FORMAT_TEXT] = {"text"},
    [FORMAT_PNG] = {"PNG", "libpng-dev", {"png"}},
    [FORMAT_AUDIO] = {"audio", "libsndfile1-dev", {"wav", "rf64", "w64", "aiff", "aif", "caf", "au", "flac", "ogg"}},
    [FORMAT_FITS] = {"FITS", "libcfitsio-dev", {"fits", "fit", "fts"}},
    [FORMAT_TIFF] = {"TIFF", "libtiff-dev", {"tif", "tiff"}},
    [FORMAT_FUNCTION] = {"saved function"},
    [FORMAT_NAMED] = {"named kernel"},
};

const char *format_name(file_format format) { return formats[format].name; }

bool format_is_built(file_format format) {
    return !formats[format].package || strstr(formats_in_build, formats[format].name) ||
           format_fail("this build lacks %s support; install %s and build again", formats[format].name,
                       formats[format].package);
}

bool format_of_extension(const char *extension, file_format *format) {
    for (*format = 0; *format < sizeof formats / sizeof *formats; ++*format)
        for (const char *const *known = formats[*format].extensions; *known; known++)
            if (strcasecmp(extension, *known) == 0)
                return true;
    return false;
}

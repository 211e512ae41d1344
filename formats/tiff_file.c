/* What the reader and the writer of TIFF files share. */
#include "config.h"

#ifdef CVL_HAVE_TIFF

#include "formats/tiff_file.h"

static _Thread_local char last_error[256];

static void on_error(const char *module, const char *format, va_list arguments) {
    (void)module;
    vsnprintf(last_error, sizeof last_error, format, arguments);
}

static int leave_open(thandle_t client) {
    (void)client;
    return 0;
}

TIFF *tiff_open_client(const char *mode, void *client, TIFFReadWriteProc read, TIFFReadWriteProc write,
                       TIFFSeekProc seek, TIFFSizeProc size) {
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(NULL); /* mostly of private tags */
    return TIFFClientOpen("image", mode, client, read, write, seek, leave_open, size, NULL, NULL);
}

bool tiff_failed(void) { return format_fail("libtiff: %s", last_error[0] ? last_error : "it is damaged"); }

#endif

/* What the reader and the writer of TIFF files share. */
#ifndef CVL_FORMATS_TIFF_FILE_H
#define CVL_FORMATS_TIFF_FILE_H

#include "formats/error.h"

#include <tiffio.h>

/* Opens a file whose bytes come and go through these functions. */
TIFF *tiff_open_client(const char *mode, void *client, TIFFReadWriteProc read, TIFFReadWriteProc write,
                       TIFFSeekProc seek, TIFFSizeProc size);
/* Sets the message to libtiff's last one, and is false. */
bool tiff_failed(void);

#endif

/* What the reader and the writer of FITS files share. */
#ifndef CVL_FORMATS_FITS_H
#define CVL_FORMATS_FITS_H

#include "formats/metadata.h"

#include <fitsio.h>

enum { FITS_BLOCK_BYTES = 2880 };

/* False, with a message, for a failure of CFITSIO's. */
bool fits_is_fine(int status);
/* The current unit's header, with its END card. */
bool fits_copy_cards(fitsfile *file, blob *cards);

#endif

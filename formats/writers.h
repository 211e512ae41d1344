/* Each format's part of a sink. Messages do not name the file.

   `begin` follows the opening of s->output. `write` takes the next elements in C order, as a dense array of s->form's
   type: whole frames of a sound, whole rows of a TIFF image, or all of a PNG image. `end` completes the file if it is
   to be kept, and frees s->encoder. */
#ifndef CVL_FORMATS_WRITERS_H
#define CVL_FORMATS_WRITERS_H

#include "formats/sink_types.h"

bool raw_write(sink *s, const array *run);

bool npy_begin(sink *s);
bool npy_end(sink *s, bool keep);

bool png_file_write(sink *s, const array *run);

bool fits_begin(sink *s);
bool fits_write(sink *s, const array *run);
bool fits_end(sink *s, bool keep);

bool tiff_begin(sink *s);
bool tiff_write(sink *s, const array *run);
bool tiff_end(sink *s, bool keep);

bool audio_begin(sink *s);
bool audio_write(sink *s, const array *run);
bool audio_end(sink *s, bool keep);

/* Whether the image has the colours that the input's profile describes; and whether it has all of its channels. */
static inline bool keeps_colours(const sink *s) {
    return (s->image.channels < 3) == (s->settings.metadata->colours < 3);
}
static inline bool keeps_channels(const sink *s) {
    const array *form = &s->settings.metadata->form;
    return s->settings.metadata->colours && form->shape[form->rank - 1] == s->image.channels;
}

#endif

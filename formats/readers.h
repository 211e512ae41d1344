/* Each format's part of a source. Messages do not name the file.

   `open` reads the header of s->file, and sets the code, the shape and whatever else the format states. `load` gives
   s->values its data. `close` frees s->decoder, which is not NULL. */
#ifndef CVL_FORMATS_READERS_H
#define CVL_FORMATS_READERS_H

#include "formats/source_types.h"

bool npy_open(source *s);

/* Whether the input starts as text does. Opening it loads it. */
bool text_array_recognises(input_file *in);
bool text_array_open(source *s);

bool png_file_open(source *s);
bool png_file_load(source *s);

bool fits_open(source *s);
bool fits_load(source *s);
void fits_close(source *s);

bool tiff_open(source *s);
bool tiff_load(source *s);
void tiff_close(source *s);

bool raw_open(source *s, const source_settings *settings);
bool raw_read(source *s, array *block);

/* Any input that no other format claims comes here. */
bool audio_open(source *s);
bool audio_read(source *s, array *block);
void audio_close(source *s);

#endif

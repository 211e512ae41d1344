/* Audio files, through libsndfile. Full scale is 1. Messages do not name the file. */
#ifndef CVL_FORMATS_AUDIO_H
#define CVL_FORMATS_AUDIO_H

#include "formats/samples.h"

typedef struct audio_file {
    void *handle;
    int channels, rate;
    convolo_type type; /* that holds every sample exactly */
    int bits;          /* of the integers being written; 0 for floating point */
    int64_t remaining; /* frames that a reader's header promises for certain, or that a writer has room for */
} audio_file;

/* The descriptor stays the caller's. */
bool audio_open_reader(audio_file *file, int descriptor);
/* Reads up to block->shape[0] frames into a dense array of file->type, and sets that length to the number read. */
bool audio_read(audio_file *file, array *block);

bool audio_knows_extension(const char *extension);
/* For the channels, rate and type in `file`. With bits 0, samples are floating point if the container allows it. */
bool audio_open_writer(audio_file *file, int descriptor, const char *extension);
/* From a dense, real array whose first axis is time. */
bool audio_write(audio_file *file, const array *block, clipping *clipped);

/* Does nothing for a closed or zeroed file. */
bool audio_close(audio_file *file);

#endif

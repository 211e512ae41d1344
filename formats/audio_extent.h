/* Where a sound file's samples lie, and how many its header promises. libsndfile reads a cut file as a shorter one,
   and has no call that tells. Messages do not name the file. */
#ifndef CVL_FORMATS_AUDIO_EXTENT_H
#define CVL_FORMATS_AUDIO_EXTENT_H

#include "formats/input.h"

enum { EXTENT_TO_THE_END = -1 };

typedef struct audio_extent {
    int64_t offset;        /* 0 if the container does not keep its samples in one run, or is not known here */
    int64_t bytes;         /* or EXTENT_TO_THE_END, where the writer could not or did not fill in the length */
    int64_t frames;        /* for some older containers, instead of those two; else 0 */
    bool is_chunked;       /* as WAV and AIFF are, with tags after the samples */
    int64_t caf_length_at; /* where a CAF file says that its length is unknown, which libsndfile refuses; or 0 */
    bool counts_frames;    /* for MP3, whose length is otherwise an estimate */
    bool has_vorbis_order; /* for Ogg */
    uint32_t speakers;     /* for FLAC: the channel mask among its tags, or 0 */
} audio_extent;

/* Reads a pipe only as far as the samples' start, if they lie in one run. False if the file shows itself cut short or
   damaged on the way; the run's length is the caller's to check. */
bool audio_find_extent(input_file *in, audio_extent *extent);

/* Reads all of an Ogg file, and is false if a page is damaged. */
bool audio_check_ogg(input_file *in);

/* Whether what follows a WAV or AIFF file's samples at this offset is not tags or padding, but may be more of them. */
bool audio_goes_on(input_file *in, int64_t offset);

#endif

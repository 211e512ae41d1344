/* Which speaker each channel of a sound is for. A layout is WAV's channel mask, and in memory a sound's channels are in
   the order of its bits. */
#ifndef CVL_FORMATS_SPEAKERS_H
#define CVL_FORMATS_SPEAKERS_H

#include <stdbool.h>
#include <stdint.h>

enum { SPEAKER_COUNT = 18 };

/* What FLAC and Vorbis mean by this many channels, and players assume of other files; 0 beyond 8. */
uint32_t speakers_usual(int channels);
/* Whether a file that can state only its number of channels puts them in the right places. */
bool speakers_are_usual(uint32_t speakers, int channels);

typedef struct speaker_names {
    char text[SPEAKER_COUNT * 4 + 1];
} speaker_names;
/* Such as "FL FR FC". */
speaker_names speakers_as_text(uint32_t speakers);

/* A file's channel i is channel place[i] in memory. */
typedef struct channel_order {
    int count; /* 0 if the orders agree */
    int place[SPEAKER_COUNT];
} channel_order;

channel_order speakers_vorbis_order(int channels);
/* From and to libsndfile's channel maps. The layout is 0 if the map does not name a different speaker for each. */
uint32_t speakers_from_map(const int *map, int channels, channel_order *order);
void speakers_to_map(uint32_t speakers, bool says_front, int map[SPEAKER_COUNT]);

#endif

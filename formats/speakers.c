/* Which speaker each channel of a sound is for. */
#include "formats/speakers.h"

#include "config.h"

#include <stdio.h>
#include <string.h>

enum { REAR_PAIR = 0x30, SIDE_PAIR = 0x600, MOST_USUAL = 8 };

uint32_t speakers_usual(int channels) {
    static const uint32_t layouts[MOST_USUAL + 1] = {0, 0x4, 0x3, 0x7, 0x33, 0x37, 0x3F, 0x70F, 0x63F};
    return channels <= MOST_USUAL ? layouts[channels] : 0;
}

/* A single surround pair is called rear by some programs, and side by others. */
bool speakers_are_usual(uint32_t speakers, int channels) {
    uint32_t usual = speakers_usual(channels);
    return !speakers || channels < 3 || speakers == usual ||
           (channels <= 6 && usual & REAR_PAIR && speakers == (usual ^ REAR_PAIR ^ SIDE_PAIR));
}

speaker_names speakers_as_text(uint32_t speakers) {
    static const char *const names[SPEAKER_COUNT] = {"FL", "FR", "FC", "LFE", "BL",  "BR",  "FLC", "FRC", "BC",
                                                     "SL", "SR", "TC", "TFL", "TFC", "TFR", "TBL", "TBC", "TBR"};
    speaker_names all = {""};
    for (int bit = 0; bit < SPEAKER_COUNT; bit++)
        if (speakers >> bit & 1)
            snprintf(strchr(all.text, '\0'), 5, "%s%s", all.text[0] ? " " : "", names[bit]);
    return all;
}

channel_order speakers_vorbis_order(int channels) {
    static const channel_order orders[MOST_USUAL + 1] = {
        [3] = {3, {0, 2, 1}},
        [5] = {5, {0, 2, 1, 3, 4}},
        [6] = {6, {0, 2, 1, 4, 5, 3}},
        [7] = {7, {0, 2, 1, 5, 6, 4, 3}},
        [8] = {8, {0, 2, 1, 6, 7, 4, 5, 3}},
    };
    return orders[channels <= MOST_USUAL ? channels : 0];
}

#ifdef CVL_HAVE_SNDFILE

#include <sndfile.h>

/* libsndfile has two names for each of the first three. */
static const int front_names[] = {SF_CHANNEL_MAP_FRONT_LEFT, SF_CHANNEL_MAP_FRONT_RIGHT, SF_CHANNEL_MAP_FRONT_CENTER};
static const int map_names[SPEAKER_COUNT] = {SF_CHANNEL_MAP_LEFT,
                                             SF_CHANNEL_MAP_RIGHT,
                                             SF_CHANNEL_MAP_CENTER,
                                             SF_CHANNEL_MAP_LFE,
                                             SF_CHANNEL_MAP_REAR_LEFT,
                                             SF_CHANNEL_MAP_REAR_RIGHT,
                                             SF_CHANNEL_MAP_FRONT_LEFT_OF_CENTER,
                                             SF_CHANNEL_MAP_FRONT_RIGHT_OF_CENTER,
                                             SF_CHANNEL_MAP_REAR_CENTER,
                                             SF_CHANNEL_MAP_SIDE_LEFT,
                                             SF_CHANNEL_MAP_SIDE_RIGHT,
                                             SF_CHANNEL_MAP_TOP_CENTER,
                                             SF_CHANNEL_MAP_TOP_FRONT_LEFT,
                                             SF_CHANNEL_MAP_TOP_FRONT_CENTER,
                                             SF_CHANNEL_MAP_TOP_FRONT_RIGHT,
                                             SF_CHANNEL_MAP_TOP_REAR_LEFT,
                                             SF_CHANNEL_MAP_TOP_REAR_CENTER,
                                             SF_CHANNEL_MAP_TOP_REAR_RIGHT};

static uint32_t speaker_named(int name) {
    for (int bit = 0; bit < SPEAKER_COUNT; bit++)
        if (map_names[bit] == name || (bit < 3 && front_names[bit] == name))
            return 1U << bit;
    return 0;
}

uint32_t speakers_from_map(const int *map, int channels, channel_order *order) {
    uint32_t speakers = 0;
    for (int i = 0; i < channels; i++)
        speakers |= speaker_named(map[i]);
    if (__builtin_popcount(speakers) != channels)
        return 0;
    for (int i = 0; i < channels; i++) {
        order->place[i] = __builtin_popcount(speakers & (speaker_named(map[i]) - 1));
        if (order->place[i] != i)
            order->count = channels;
    }
    return speakers;
}

void speakers_to_map(uint32_t speakers, bool says_front, int map[SPEAKER_COUNT]) {
    for (int bit = 0; bit < SPEAKER_COUNT; bit++)
        if (speakers >> bit & 1)
            *map++ = says_front && bit < 3 ? front_names[bit] : map_names[bit];
}

#endif

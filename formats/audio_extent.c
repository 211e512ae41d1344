/* Where a sound file's samples lie, and how many its header promises. */
#include "formats/audio_extent.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CHUNKS = 10000 };
static const int64_t LONGEST = (int64_t)1 << 56; /* keeps sums of lengths from wrapping */

static int64_t number_of(const uint8_t *bytes, int count, bool big_endian) {
    uint64_t value = 0;
    for (int i = 0; i < count; i++)
        value = value << 8 | bytes[big_endian ? i : count - 1 - i];
    return value < (uint64_t)LONGEST ? (int64_t)value : LONGEST;
}

/* 0 beyond the end. */
static int64_t number_at(input_file *in, int64_t offset, int count, bool big_endian) {
    uint8_t bytes[8];
    return input_read(in, offset, bytes, count) == count ? number_of(bytes, count, big_endian) : 0;
}

/* ---- Containers of chunks ---- */

static const struct container {
    const char *signature, *samples;
    int first_chunk, name_bytes, size_bytes, alignment;
    bool big_endian, size_counts_header;
} containers[] = {
    {"RIFF", "data", 12, 4, 4, 2},       {"RF64", "data", 12, 4, 4, 2},
    {"RIFX", "data", 12, 4, 4, 2, true}, {"FORM", "SSND", 12, 4, 4, 2, true},
    {"caff", "data", 8, 4, 8, 1, true},  {"riff", "data", 40, 16, 8, 8, false, true},
};

static bool is_name(const uint8_t *name) {
    return isalnum(name[0]) && isprint(name[1]) && isprint(name[2]) && isprint(name[3]);
}

/* Programs that write to a pipe declare about 2 or 4 GiB, or the most that fits. */
static bool is_placeholder(int64_t bytes, int size_bytes) {
    if (size_bytes == 8)
        return bytes >= LONGEST / 2;
    return bytes >= 0xFFFF0000 || llabs(bytes - 0x80000000LL) <= 0x10000 || llabs(bytes - 0x7F000000) <= 0x10000;
}

bool audio_goes_on(input_file *in, int64_t offset) {
    static const uint8_t silence[256];
    uint8_t next[sizeof silence];
    if (input_read(in, offset, next, sizeof next) < (int64_t)sizeof next || memcmp(next, silence, sizeof next) == 0)
        return false;
    for (const uint8_t *chunk = next; chunk < next + 2; chunk++) /* not every writer pads an odd length */
        if (memcmp(chunk, "ID3", 3) == 0 || memcmp(chunk, "TAG", 3) == 0 ||
            (is_name(chunk) && (chunk[7] == 0 || chunk[4] == 0)))
            return false;
    return true;
}

/* A length that tags or the end bear out is real, even if it looks like a placeholder. */
static void settle_length(input_file *in, const struct container *c, int size_bytes, audio_extent *e) {
    int64_t end = e->offset + e->bytes;
    uint8_t next[8];
    if (e->bytes <= 0) { /* a recorder that stopped before it came back to the header */
        bool has_tags = input_read(in, e->offset, next, 8) == 8 && is_name(next) &&
                        e->offset + number_of(next + 4, 4, c->big_endian) < number_at(in, 4, 4, c->big_endian) &&
                        number_of(next + 4, 4, c->big_endian) < 1 << 24;
        e->bytes = has_tags ? 0 : EXTENT_TO_THE_END;
    } else if (is_placeholder(e->bytes, size_bytes)) {
        if (in->is_pipe || end >= in->size || input_read(in, end + e->bytes % 2, next, 8) < 8 || !is_name(next))
            e->bytes = EXTENT_TO_THE_END;
    } else if (size_bytes == 4 && !in->is_pipe && in->size - end > UINT32_MAX) { /* the length has wrapped */
        e->bytes += (in->size - end) >> 32 << 32;
    }
}

static bool walk_chunks(input_file *in, const struct container *c, audio_extent *e) {
    int header_bytes = c->name_bytes + c->size_bytes;
    int64_t at = c->first_chunk, wide_size = -1;
    for (int count = 0; count < MAX_CHUNKS; count++) {
        uint8_t header[24];
        if (!input_read_exactly(in, at, header, header_bytes, "header"))
            return false;
        if (!is_name(header))
            return true; /* libsndfile can find its way past some damage */
        int64_t size = number_of(header + c->name_bytes, c->size_bytes, c->big_endian);
        size -= c->size_counts_header ? header_bytes : 0;
        at += header_bytes;
        if (memcmp(header, "ds64", 4) == 0)
            wide_size = number_at(in, at + 8, 8, false);
        if (memcmp(header, c->samples, 4) == 0 || memcmp(header, "BODY", 4) == 0) {
            bool is_wide = wide_size >= 0 && size == UINT32_MAX;
            int64_t skipped = header[0] == 'S' ? 8 + number_at(in, at, 4, true) : c->signature[0] == 'c' ? 4 : 0;
            *e = (audio_extent){at + skipped, (is_wide ? wide_size : size) - skipped, .is_chunked = c->alignment == 2};
            settle_length(in, c, is_wide ? 8 : c->size_bytes, e);
            if (e->bytes != EXTENT_TO_THE_END)
                return true;
            e->caf_length_at = c->signature[0] == 'c' ? at - c->size_bytes : 0;
            return !input_matches(in, e->offset, c->signature) ||
                   format_fail("its header is repeated among its samples, as when sox writes this format to a pipe; "
                               "send WAV instead");
        }
        if (size < 0)
            return true;
        at += (size + c->alignment - 1) / c->alignment * c->alignment;
    }
    return format_fail("it has more than %d chunks before its samples", MAX_CHUNKS);
}

/* ---- Fixed headers ---- */

static void read_au_header(input_file *in, bool big_endian, audio_extent *e) {
    *e = (audio_extent){number_at(in, 4, 4, big_endian), number_at(in, 8, 4, big_endian)};
    if (e->bytes == 0 || is_placeholder(e->bytes, 4))
        e->bytes = EXTENT_TO_THE_END;
}

static int64_t number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    int64_t value = found ? strtoll(found + strlen(label), NULL, 10) : 0;
    return value > 0 && value < LONGEST ? value : 0;
}

static void read_nist_header(input_file *in, audio_extent *e) {
    char text[1025] = "";
    input_read(in, 0, text, sizeof text - 1);
    double bytes = (double)number_after(text, "sample_count -i") * (double)number_after(text, "channel_count -i") *
                   (double)(number_after(text, "sample_n_bytes -i") + number_after(text, "sample_n_bytes -s1"));
    if (bytes > 0 && bytes < (double)LONGEST && !strstr(text, "embedded"))
        *e = (audio_extent){number_after(text, "NIST_1A"), (int64_t)bytes};
}

static bool read_older_header(input_file *in, audio_extent *e) {
    enum { VOC_BLOCK_HEADER = 4 };
    if (input_matches(in, 0, "2BIT")) /* AVR */
        e->frames = number_at(in, 26, 4, true);
    if (input_matches(in, 0, "ALawSoundFile")) /* WVE */
        e->frames = number_at(in, 18, 4, true);
    if (!input_matches(in, 0, "Creative Voice File"))
        return true;
    int64_t block = number_at(in, 20, 2, false), end = block + VOC_BLOCK_HEADER + number_at(in, block + 1, 3, false);
    return input_reach(in, end) == end || format_fail("it is cut short in its first block");
}

/* ---- Compressed sounds ---- */

/* Ogg's CRC runs from the high bit, unlike zlib's, and counts its own field as zeros. */
static bool matches_checksum(input_file *in, int64_t start, int64_t end) {
    enum { FIELD = 22, LONGEST_PAGE = 27 + 255 + 255 * 255 };
    static uint32_t table[256];
    for (uint32_t byte = table[1] ? 256 : 0; byte < 256; byte++) {
        table[byte] = byte << 24;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] << 1 ^ (table[byte] >> 31 ? 0x04C11DB7 : 0);
    }
    uint8_t page[LONGEST_PAGE];
    if (input_read(in, start, page, end - start) < end - start)
        return false;
    uint32_t stated = (uint32_t)number_of(page + FIELD, 4, false), checksum = 0;
    memset(page + FIELD, 0, 4);
    for (int64_t i = 0; i < end - start; i++)
        checksum = checksum << 8 ^ table[checksum >> 24 ^ page[i]];
    return checksum == stated;
}

/* libsndfile stops at the end of the first stream, and passes over missing and damaged pages. */
static bool walk_ogg_pages(input_file *in, audio_extent *e, bool checks_contents) {
    enum { HEADER_BYTES = 27, FIRST_PAGE = 2, LAST_PAGE = 4, OPUS_FAMILY = 18 };
    int64_t at = 0, serial = number_at(in, 14, 4, false), expected = number_at(in, 18, 4, false);
    for (bool ended = false; !ended;) {
        uint8_t page[HEADER_BYTES + 255];
        if (!input_read_exactly(in, at, page, HEADER_BYTES, "Ogg stream, whose last page is missing"))
            return false;
        bool is_ours = number_of(page + 14, 4, false) == serial;
        if (memcmp(page, "OggS", 4) != 0 || (is_ours && number_of(page + 18, 4, false) != expected++))
            return format_fail("it is damaged at byte %lld, where an Ogg page is missing", (long long)at);
        if (!input_read_exactly(in, at + HEADER_BYTES, page + HEADER_BYTES, page[26], "Ogg stream"))
            return false;
        int64_t start = at;
        at += HEADER_BYTES + page[26];
        if (is_ours && page[5] & FIRST_PAGE)
            e->has_vorbis_order = input_matches(in, at, "\1vorbis") ||
                                  (input_matches(in, at, "OpusHead") && number_at(in, at + OPUS_FAMILY, 1, false) == 1);
        for (int i = 0; i < page[26]; i++)
            at += page[HEADER_BYTES + i];
        if (checks_contents && !matches_checksum(in, start, at))
            return format_fail("it is damaged: the Ogg page at byte %lld fails its checksum", (long long)start);
        ended = is_ours && page[5] & LAST_PAGE;
    }
    if (input_reach(in, at) < at)
        return format_fail("it is cut short in its Ogg stream");
    return !input_matches(in, at, "OggS") || !(number_at(in, at + 5, 1, false) & FIRST_PAGE) ||
           format_fail("it is a chain of several Ogg streams; split it, or convert it to one");
}

bool audio_check_ogg(input_file *in) { return walk_ogg_pages(in, &(audio_extent){0}, true); }

static void find_flac_mask(input_file *in, int64_t at, audio_extent *e) {
    enum { TAGS = 4, LAST_BLOCK = 0x80 };
    static const char label[] = "WAVEFORMATEXTENSIBLE_CHANNEL_MASK=";
    int kind = 0;
    for (int count = 0; count < MAX_CHUNKS && !(kind & LAST_BLOCK) && input_reach(in, at + 1) > at; count++) {
        kind = (int)number_at(in, at, 1, true);
        int64_t size = number_at(in, at + 1, 3, true);
        char *tags = (kind & ~LAST_BLOCK) == TAGS && input_reach(in, at + size) == at + size
                         ? calloc((size_t)size + 1, 1)
                         : NULL;
        if (tags) {
            const char *found = memmem(tags, (size_t)input_read(in, at + 4, tags, size), label, strlen(label));
            e->speakers = found ? (uint32_t)strtoul(found + strlen(label), NULL, 16) : 0;
            free(tags);
            return;
        }
        at += 4 + size;
    }
}

static int64_t skip_id3(input_file *in) {
    uint8_t tag[10];
    if (input_read(in, 0, tag, sizeof tag) < (int64_t)sizeof tag || memcmp(tag, "ID3", 3) != 0)
        return 0;
    return 10 + ((tag[6] & 127) << 21 | (tag[7] & 127) << 14 | (tag[8] & 127) << 7 | (tag[9] & 127));
}

bool audio_find_extent(input_file *in, audio_extent *extent) {
    *extent = (audio_extent){0};
    for (size_t i = 0; i < sizeof containers / sizeof *containers; i++)
        if (input_matches(in, 0, containers[i].signature))
            return walk_chunks(in, &containers[i], extent);
    if (input_matches(in, 0, "OggS"))
        return walk_ogg_pages(in, extent, false);
    int64_t start = skip_id3(in);
    uint8_t frame[48];
    if (input_matches(in, 0, ".snd") || input_matches(in, 0, "dns."))
        read_au_header(in, input_matches(in, 0, "."), extent);
    else if (input_matches(in, 0, "NIST_1A"))
        read_nist_header(in, extent);
    else if (input_matches(in, start, "fLaC"))
        find_flac_mask(in, start + 4, extent);
    else if (input_read(in, start, frame, sizeof frame) == (int64_t)sizeof frame)
        extent->counts_frames = memmem(frame, sizeof frame, "Xing", 4) || memmem(frame, sizeof frame, "Info", 4);
    return read_older_header(in, extent);
}

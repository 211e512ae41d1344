/* Fuzzes the search for a sound's samples in its container. */
#include "formats/audio_extent.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input_file file;
    audio_extent extent;
    if (input_open_memory(&file, data, size) && audio_find_extent(&file, &extent)) {
        fuzz_require(extent.offset >= 0 && extent.bytes >= EXTENT_TO_THE_END && extent.frames >= 0);
        if (extent.has_vorbis_order)
            (void)audio_check_ogg(&file);
        (void)audio_goes_on(&file, extent.offset + extent.bytes);
    }
    input_close(&file);
    return 0;
}

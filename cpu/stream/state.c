/* A stream's state as its last input frames. Spectra depend on the machine, so they are made again from those. */
#include "cpu/stream/state.h"

#include <string.h>

static void *frame_at(const cvl_stream_engine *e, const void *frames, int64_t index) {
    return cvl_stream_reals_at(e, frames, index * cvl_frame_reals(e));
}

static size_t bytes_of(const cvl_stream_engine *e, int64_t frames) {
    return (size_t)(frames * cvl_frame_reals(e) * e->real_bytes);
}

void cvl_stream_engine_reset(cvl_stream_engine *e) {
    if (e->position > 0)
        memset(e->state, 0, e->state_bytes);
    e->position = e->time = e->past_end = 0;
    e->countdown = e->first_countdown;
}

void cvl_stream_engine_remember(cvl_stream_engine *e, const void *x, int64_t frames) {
    e->position += frames;
    for (int64_t next = cvl_max(frames - e->past_frames, 0); x && next < frames;) {
        int64_t count = cvl_min(frames - next, e->past_frames - e->past_end);
        memcpy(frame_at(e, e->past, e->past_end), frame_at(e, x, next), bytes_of(e, count));
        next += count;
        e->past_end = e->past_end + count == e->past_frames ? 0 : e->past_end + count;
    }
}

int64_t cvl_stream_engine_history(const cvl_stream_engine *e, void *x) {
    int64_t frames = cvl_min(e->position, e->past_frames), newer = cvl_min(frames, e->past_end), older = frames - newer;
    if (x) {
        memcpy(x, frame_at(e, e->past, e->past_frames - older), bytes_of(e, older));
        memcpy(frame_at(e, x, older), frame_at(e, e->past, e->past_end - newer), bytes_of(e, newer));
    }
    return frames;
}

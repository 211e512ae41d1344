/* Adds a reverberation of one second to audio that arrives in blocks of 64 samples. */
#include <convolo.h>

#include <math.h>
#include <stdio.h>

enum { TAPS = 48000, BLOCK = 64, BLOCKS = 100 };

static float response[TAPS], output[BLOCKS * BLOCK + TAPS - 1];

static int fail(void) {
    (void)fprintf(stderr, "%s\n", convolo_last_error());
    return 1;
}

int main(void) {
    for (int k = 0; k < TAPS; k++)
        response[k] = expf((float)-k / 8000) * cosf(0.37F * (float)k);

    convolo_stream_config config = {.struct_size = sizeof config, .type = CONVOLO_F32, .taps = TAPS, .block = BLOCK};
    convolo_stream *stream = NULL;
    if (convolo_stream_create(&stream, &config, response, NULL) != CONVOLO_OK)
        return fail();
    printf("%s; latency %d\n", convolo_stream_algorithm(stream), (int)convolo_stream_latency(stream));

    /* The loop's body is safe in an audio callback. The input is one click, so the output is the response. */
    float *next = output;
    for (int block = 0; block < BLOCKS; block++, next += BLOCK) {
        float input[BLOCK] = {block == 0 ? 1.0F : 0.0F};
        if (convolo_stream_process(stream, input, BLOCK, next, NULL) != CONVOLO_OK)
            return fail();
    }
    if (convolo_stream_flush(stream, next, NULL) != CONVOLO_OK)
        return fail();
    convolo_stream_destroy(stream);

    int wrong = 0;
    for (int k = 0; k < TAPS; k++)
        wrong += !(fabsf(output[k] - response[k]) < 1e-5F);
    printf("%d of %d samples differ from the response\n", wrong, TAPS);
    return wrong != 0;
}

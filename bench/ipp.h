/* Intel IPP is loaded at run time, so the build needs nothing of it. These constants and prototypes are its published
   ones. */
#ifndef CVL_BENCH_IPP_H
#define CVL_BENCH_IPP_H

enum { IPP_DIRECT = 1, IPP_FFT = 2, IPP_VALID = 0x10000, IPP_ROUND_NEAR = 1 };
enum { IPP_BORDER_REPLICATE = 1, IPP_BORDER_WRAP, IPP_BORDER_MIRROR, IPP_BORDER_SYMMETRIC, IPP_BORDER_CONSTANT = 6 };
enum { IPP_8U = 1, IPP_16U = 5, IPP_16S = 7, IPP_32F = 13, IPP_32FC = 14 };

typedef struct ipp_size {
    int width, height;
} ipp_size;

/* All return a status that is negative for errors. */
typedef int fir_size(int taps, int type, int *spec_bytes, int *buffer_bytes);
typedef int fir_init(const void *w, int taps, int algorithm, void *spec);
typedef int decimator_size(int taps, int up, int down, int type, int *spec_bytes, int *buffer_bytes);
typedef int decimator_init(const void *w, int taps, int up, int up_phase, int down, int down_phase, void *spec);
typedef int fir_run(const void *x, void *y, int outputs, void *spec, const void *delay_in, void *delay_out,
                    void *buffer);
typedef int image_size(ipp_size kernel, ipp_size y, int type, int kernel_type, int channels, int *spec_bytes,
                       int *buffer_bytes);
typedef int image_init(const void *w, ipp_size kernel, int type, int channels, int rounding, void *spec);
typedef int image_run(const void *x, int x_pitch, void *y, int y_pitch, ipp_size size, int border, const void *value,
                      const void *spec, void *buffer);
typedef int integer_image_init(const void *w, ipp_size kernel, int divisor, int type, int channels, int rounding,
                               void *spec);
typedef int box_size(ipp_size y, ipp_size kernel, int type, int channels, int *buffer_bytes);
typedef int box_run(const void *x, int x_pitch, void *y, int y_pitch, ipp_size size, ipp_size kernel, int border,
                    const void *value, void *buffer);
typedef int gaussian_size(ipp_size y, unsigned taps, int type, int channels, int *spec_bytes, int *buffer_bytes);
typedef int gaussian_init(ipp_size y, unsigned taps, float sigma, int border, int type, int channels, void *spec,
                          void *buffer);
typedef int separable_buffer_size(ipp_size y, ipp_size kernel, int type, int kernel_type, int channels, int *bytes);
typedef int separable_spec_size(ipp_size kernel, int type, int channels, int *bytes);
typedef int separable_init(const void *row, const void *column, ipp_size kernel, int type, int channels, void *spec);
typedef int integer_separable_init(const void *row, const void *column, ipp_size kernel, int divisor, int shift,
                                   int type, int channels, void *spec);
/* On one channel, separable filters take the border's value itself. */
typedef int integer_plane_run(const void *x, int x_pitch, void *y, int y_pitch, ipp_size size, int border, int value,
                              const void *spec, void *buffer);
typedef int float_plane_run(const void *x, int x_pitch, void *y, int y_pitch, ipp_size size, int border, float value,
                            const void *spec, void *buffer);

#endif

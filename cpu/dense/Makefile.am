library_sources += cpu/dense/box.c cpu/dense/box.h cpu/dense/dense.h cpu/dense/direct_channels.c \
    cpu/dense/direct_pixels.c cpu/dense/list.c cpu/dense/slices.c cpu/dense/slices.h cpu/dense/small_image.c \
    cpu/dense/tile_fetch.c cpu/dense/tile_guard.c cpu/dense/tile_product.c cpu/dense/tile_search.c cpu/dense/tile_strips.c \
    cpu/dense/tile_transform.c cpu/dense/tile_transform.h cpu/dense/tile_weights.c cpu/dense/tiling.c \
    cpu/dense/tiling.h
kernel_sources += kernels/dense/fourier.c kernels/dense/gemm.c kernels/dense/gemm.h \
    kernels/dense/line_loop.h kernels/dense/lines.h kernels/dense/narrow.c kernels/dense/narrow.h \
    kernels/dense/register_tile.h kernels/dense/weights.c kernels/dense/weights.h kernels/dense/winograd.c
unit_tests += tests/test_layers

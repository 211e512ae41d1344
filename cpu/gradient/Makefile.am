library_sources += cpu/gradient/bias.c cpu/gradient/blocks.c cpu/gradient/dots.c cpu/gradient/gradient.h \
    cpu/gradient/layer.c cpu/gradient/list.c cpu/gradient/product.h cpu/gradient/reduction.c \
    cpu/gradient/tile_search.c cpu/gradient/tiles.c cpu/gradient/tiles.h
kernel_sources += kernels/gradient/dots.c kernels/gradient/dots.h

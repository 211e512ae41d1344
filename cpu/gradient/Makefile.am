library_sources += cpu/gradient/list.c

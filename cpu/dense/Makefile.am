library_sources += cpu/dense/list.c

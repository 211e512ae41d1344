library_sources += cpu/filter/list.c

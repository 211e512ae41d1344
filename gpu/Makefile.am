library_sources += gpu/absent.c gpu/backend.h

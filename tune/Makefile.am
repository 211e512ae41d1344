library_sources += tune/contest.h tune/convolution.c tune/convolution.h tune/convolution_trial.c tune/cost.c \
    tune/cost.h tune/cost_table.inc tune/decide.c tune/decide.h tune/document.c tune/document.h \
    tune/document_checksum.c tune/document_rates.c tune/field.c tune/field.h tune/file.c tune/file.h tune/key.c \
    tune/key.h tune/kind.h tune/kinship.c tune/kinship.h tune/measure.c tune/measure.h tune/median.c tune/median.h \
    tune/recall.c tune/recall.h tune/report.c tune/report.h tune/search.c tune/search.h tune/store.c tune/store.h \
    tune/text.c tune/text.h tune/trial.c tune/trial.h tune/trial_arrays.c tune/trial_arrays.h tune/turns.c \
    tune/turns.h tune/verdict.c tune/verdict.h

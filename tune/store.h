/* A tuning: measured choices by key, with FFTW's wisdom. Keys are text, so anything that is tuned can be stored. */
#ifndef CVL_TUNE_STORE_H
#define CVL_TUNE_STORE_H

#include "core/algorithm.h"
#include "tune/cost.h"
#include "tune/kinship.h"
#include "tune/search.h"

#define CVL_NAME_BYTES 48
#define CVL_MODEL_BYTES 64
#define CVL_MOST_LAG_PERCENT 900

/* Readable ASCII. The problem's first word says what kind of thing it is. */
typedef struct cvl_key {
    const char *problem, *constraints, *machine;
} cvl_key;

typedef struct cvl_winner {
    char algorithm[CVL_NAME_BYTES];
    char device[CVL_MODEL_BYTES]; /* the GPU's model; empty for the CPU, which the key names */
    int revision, threads;
    cvl_parameters parameters;
    int64_t nanoseconds;
    int lag_percent; /* how much slower than the favourite the model took it to be */
} cvl_winner;

typedef struct cvl_result {
    union {
        cvl_winner winner[CVL_USES]; /* what has one winner stores it twice */
        cvl_calibration calibration;
    };
    convolo_effort effort; /* measure or exhaustive */
    bool disturbed;        /* it was measured without teams, since the cores were busy */
    int64_t measured_at;   /* microseconds since 1970 */
} cvl_result;

/* The processor and its instruction set, as keys name them. A key for work that must run on a GPU appends its name. */
const char *cvl_machine_key(void);
/* Whether a key's machine is this one, with or without a GPU. */
bool cvl_is_this_machine(const char *machine);

/* CONVOLO_NOT_FOUND, with the reason, unless the key is stored with at least that effort. The result is a hint from a
   file: validate it before use. */
convolo_status cvl_tuning_find(convolo_tuning *tuning, const cvl_key *key, convolo_effort effort, cvl_result *result);

#define CVL_MOST_RELATIVES 4

typedef struct cvl_relative {
    cvl_kinship kinship;
    cvl_result result;
} cvl_relative;

/* The entries for this machine and these constraints whose problems are most like the key's, the nearest first. Its
   own is among them. Returns how many. */
int cvl_tuning_relatives(convolo_tuning *tuning, const cvl_key *key, cvl_relative relatives[CVL_MOST_RELATIVES]);

/* Stores what was just measured, and dates it. */
convolo_status cvl_tuning_keep(convolo_tuning *tuning, const cvl_key *key, const cvl_result *result);
bool cvl_tuning_is_empty(convolo_tuning *tuning);

/* This machine's, and true; or else the built-in rates. */
bool cvl_tuning_calibration(convolo_tuning *tuning, cvl_calibration *calibration);
convolo_status cvl_tuning_keep_calibration(convolo_tuning *tuning, const cvl_calibration *calibration);

/* Adds any number of FFTW's exports of wisdom, measured on this machine. */
convolo_status cvl_tuning_keep_wisdom(convolo_tuning *tuning, const char *text);
/* Passes this machine's wisdom to `import`, one precision and FFTW build at a time, unless that was done already. */
convolo_status cvl_tuning_give_wisdom(convolo_tuning *tuning, bool (*import)(const char *text));

/* ---- For the file and the public functions ---- */

/* Wisdom is held a line an item, so that merging is a union: its key is (line, FFTW's header line, machine). A
   calibration's key is its machine alone. */
typedef enum cvl_item_kind { CVL_ITEM_CHOICE, CVL_ITEM_WISDOM, CVL_ITEM_CALIBRATION } cvl_item_kind;

typedef struct cvl_item {
    cvl_item_kind kind;
    bool from_site; /* yields to any other, and is not saved */
    cvl_key key;
    cvl_result result;
} cvl_item;

/* Adds a copy, unless the key has a later measurement. */
convolo_status cvl_tuning_add(convolo_tuning *tuning, const cvl_item *item);
/* A copy of the items as they are now, in one block for cvl_free: by their kinds, each in the order of keys. */
convolo_status cvl_tuning_items(convolo_tuning *tuning, cvl_item **items, int *count);
#define CVL_TROUBLE_BYTES 400
/* Notes what could not be read, so that every later miss names it. */
void cvl_tuning_note_trouble(convolo_tuning *tuning, const char *message);
/* All such notes, each after "; ". */
void cvl_tuning_trouble(convolo_tuning *tuning, char text[CVL_TROUBLE_BYTES]);

/* One static instance, which starts empty. */
convolo_tuning *cvl_static_tuning(void);

#endif

/* Times several candidates evenly, for learning about the machine. A search would not do: it times losers once, and
   cold, so that they seem slower than they are. */
#ifndef CVL_TUNE_TURNS_H
#define CVL_TUNE_TURNS_H

#include "tune/field.h"

#define CVL_MOST_TURNS 40

typedef struct cvl_turn {
    int candidate;
    double seconds, pack_seconds; /* 0 if it failed */
} cvl_turn;

/* Which candidates are worth a turn, by their predicted time over the favourite's. */
typedef struct cvl_plausibility {
    int first_few, most; /* of one algorithm */
    double first_ratio, later_ratio;
} cvl_plausibility;

/* The favourite first. Returns how many. */
int cvl_pick_turns(const cvl_field *field, cvl_use use, cvl_plausibility limits, cvl_turn turns[CVL_MOST_TURNS]);

/* All take turns, for at least three rounds, and each is judged against its own round. */
convolo_status cvl_take_turns(const cvl_request *request, cvl_field *field, double seconds, cvl_turn *turns, int count);

#endif

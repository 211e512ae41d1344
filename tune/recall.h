/* What a tuning knows of a problem: its own entry, or its neighbours'. */
#ifndef CVL_TUNE_RECALL_H
#define CVL_TUNE_RECALL_H

#include "tune/field.h"
#include "tune/key.h"

/* A choice by name. CONVOLO_NOT_FOUND, with the reason, unless it is one of the request's candidates here. */
convolo_status cvl_validate_winner(const cvl_request *request, const cvl_winner *winner, cvl_choice *choice);

/* A request's key, and the tuning's entries for problems like it. The key points into the text, so do not copy this. */
typedef struct cvl_known {
    cvl_key_text text;
    cvl_key key;
    int count;
    cvl_relative relatives[CVL_MOST_RELATIVES];
} cvl_known;

void cvl_look_up(const cvl_request *request, cvl_known *known);

/* The stored entry, and its choice for the request's use. CONVOLO_NOT_FOUND, with the reason, if none serves. */
convolo_status cvl_recall(const cvl_request *request, const cvl_known *known, cvl_result *result, cvl_choice *choice);

/* Favours the candidates like the winner of the nearest shape that differs only in its batch or lengths. */
convolo_status cvl_favour_neighbour(const cvl_request *request, const cvl_known *known, cvl_field *field);

#endif

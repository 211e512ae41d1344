/* What a tuning knows of a problem: its own entry, or its neighbours'. */
#ifndef CVL_TUNE_RECALL_H
#define CVL_TUNE_RECALL_H

#include "tune/field.h"
#include "tune/store.h"

/* A choice by name. CONVOLO_NOT_FOUND, with the reason, unless it is one of the request's candidates here. */
convolo_status cvl_validate_winner(const cvl_request *request, const cvl_winner *winner, cvl_choice *choice);

/* The stored entry, and its choice for the request's use. CONVOLO_NOT_FOUND, with the reason, if none serves. */
convolo_status cvl_recall(const cvl_request *request, cvl_result *result, cvl_choice *choice);

/* Favours the candidates like the winner of the nearest shape that differs only in its batch or lengths. */
convolo_status cvl_favour_neighbour(const cvl_request *request, cvl_field *field);

#endif

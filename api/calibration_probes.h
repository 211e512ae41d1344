/* The problems on which a calibration sees how each algorithm fares. */
#ifndef CVL_API_CALIBRATION_PROBES_H
#define CVL_API_CALIBRATION_PROBES_H

#include "core/transform.h"
#include "tune/kind.h"

typedef struct cvl_probe {
    const cvl_kind *kind;
    union {
        cvl_problem convolution;
        cvl_transform transform;
    } problem;
} cvl_probe;

int cvl_probe_count(void);
/* Any stretch of them is a fair mixture. */
convolo_status cvl_make_probe(int index, cvl_probe *probe);
/* A light filter on an image too large for the last cache. */
convolo_status cvl_make_bypass_probe(cvl_probe *probe);

#endif

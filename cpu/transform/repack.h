/* Runs any provider of host memory on a dense copy, which serves every layout and keeps the input. */
#ifndef CVL_CPU_TRANSFORM_REPACK_H
#define CVL_CPU_TRANSFORM_REPACK_H

#include "core/transform.h"

/* As a provider's own functions, with the one that does the transforms as an argument. */
const char *cvl_repacked_decline(const cvl_transform_provider *inner, const cvl_transform *transform);
int64_t cvl_repacked_count(const cvl_transform_provider *inner, const cvl_transform *transform, int threads,
                           cvl_work *work);
convolo_status cvl_repacked_plan(const cvl_transform_provider *inner, const cvl_transform *transform,
                                 const cvl_team *team, void **result);
size_t cvl_repacked_workspace_bytes(const void *data);
convolo_status cvl_repacked_execute(void *data, const cvl_transform_call *call);
void cvl_repacked_destroy(void *data);

#endif

/* This folder's algorithms. */
#include "cpu/backend.h"
#include "cpu/filter/algorithms.h"
#include "cpu/lines/lines.h"

static const cvl_algorithm direct_planes_fir = {"direct_planes_fir", .adapts = &cvl_direct_fir,
                                                .priced_as = &cvl_direct_fir};
static const cvl_algorithm direct_planes_image = {"direct_planes_image", .adapts = &cvl_direct_image,
                                                  .priced_as = &cvl_direct_image};

const cvl_algorithm *const cvl_filter_algorithms[] = {
    &cvl_direct_fir,       &cvl_direct_image,  &cvl_direct_depthwise, &cvl_direct_short_signal, &cvl_direct_lines,
    &cvl_direct_separable, &direct_planes_fir, &direct_planes_image,  &cvl_direct_small_planes, NULL};

/* The weight-gradient algorithms. */
#include "cpu/backend.h"
#include "cpu/columns/columns.h"
#include "cpu/gradient/gradient.h"

const cvl_algorithm *const cvl_gradient_algorithms[] = {
    &cvl_gradient_direct_rows,    &cvl_gradient_direct_groups, &cvl_gradient_direct_layer, &cvl_gradient_direct_columns,
    &cvl_gradient_winograd_layer, &cvl_gradient_fft_layer,     &cvl_gradient_fft_blocks,   NULL};

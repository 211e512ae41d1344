/* This folder's algorithms. */
#include "cpu/backend.h"

const cvl_algorithm *const cvl_gradient_algorithms[] = {NULL};

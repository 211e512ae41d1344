/* This folder's algorithms. */
#include "cpu/backend.h"

const cvl_algorithm *const cvl_dense_algorithms[] = {NULL};

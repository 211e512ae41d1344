/* Weights that functions of many shapes share. Nothing here changes while two of them hold it, and nothing locks. */
#ifndef CVL_API_PACKING_H
#define CVL_API_PACKING_H

#include "core/algorithm.h"
#include "core/lowering.h"

#include <stdatomic.h>

/* Counted memory: one step's packed weights, or a function's plain ones. */
typedef struct cvl_packing {
    atomic_size_t references;
    const cvl_backend *backend;
    void *data;
    size_t bytes;
    /* Once it is in a list: which weights it holds, in which layout, and the choice that packed them. */
    uint64_t weights, layout;
    cvl_choice choice;
    bool has_separable_path;
    struct cvl_packing *next;
} cvl_packing;

/* NULL if memory runs out. */
cvl_packing *cvl_packing_create(const cvl_backend *backend, size_t bytes);
/* Both accept NULL. */
cvl_packing *cvl_packing_retain(cvl_packing *packing);
void cvl_packing_release(cvl_packing *packing);

/* The packings of one set of weights that can serve other shapes. The list only grows, and keeps them alive. */
typedef struct cvl_packings {
    atomic_size_t references;
    cvl_packing *_Atomic first;
} cvl_packings;

cvl_packings *cvl_packings_create(void);
cvl_packings *cvl_packings_retain(cvl_packings *list);
void cvl_packings_release(cvl_packings *list);
/* Only for a list that nobody else holds. */
void cvl_packings_clear(cvl_packings *list);
/* Adds a step's filled packing, unless its algorithm shares none. */
void cvl_packings_offer(cvl_packings *list, cvl_packing *packing, const cvl_step *step, const cvl_instance *instance);

/* What a new shape may draw on. */
typedef struct cvl_sharing {
    const cvl_packings *packings;
    bool may_pack; /* the plain weights are at hand */
    /* Not NULL: lower the problem as that one was, since another way would cut the weights otherwise. */
    const cvl_lowering *lowered_as;
} cvl_sharing;

/* A new reference to the packing that serves the instance as it is; or NULL. */
cvl_packing *cvl_packings_find(const cvl_packings *list, const cvl_step *step, const cvl_instance *instance);

/* Replaces the tuner's favourite with the fastest instance that an existing packing serves, and gives a new reference
   to that. If there is none, or the favourite is worth a packing of its own, it stays, and *packing is NULL. */
convolo_status cvl_prefer_sharing(const cvl_sharing *sharing, const cvl_step *step, const convolo_options *options,
                                  cvl_instance **instance, cvl_packing **packing);

#endif

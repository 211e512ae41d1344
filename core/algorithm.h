/* The interface between algorithms, their back ends and the tuner. */
#ifndef CVL_CORE_ALGORITHM_H
#define CVL_CORE_ALGORITHM_H

#include "core/call.h"
#include "core/problem.h"
#include "core/work.h"

#define CVL_MAX_PARAMETERS 8
#define CVL_MAX_OFFERS 64 /* of one algorithm; further offers are dropped */

typedef struct cvl_algorithm cvl_algorithm;
typedef struct cvl_backend cvl_backend;

/* The caller's limits: part of the tuning key. */
typedef struct cvl_constraints {
    int threads; /* at least 1 */
    convolo_device device;
    convolo_memory memory;
    bool direct_only;
    bool weights_reused;    /* a function packs once; a plan packs on every call */
    size_t workspace_limit; /* SIZE_MAX: none */
} cvl_constraints;

typedef struct cvl_parameters {
    int32_t value[CVL_MAX_PARAMETERS]; /* unused ones are 0 */
} cvl_parameters;

/* The sets of parameters that one algorithm offers. With a thread count, each becomes a candidate. */
typedef struct cvl_offers {
    int count;
    cvl_parameters parameters[CVL_MAX_OFFERS];
    /* Or NULL. An algorithm that finds its offers by comparing estimates offers just these instead, if it can run them.
       They may be anything. So a stored choice outlives changes to the estimates. */
    const cvl_parameters *wanted;
} cvl_offers;

/* Adds to the list, unless it has these parameters already. */
void cvl_offer(cvl_offers *list, cvl_parameters parameters);

typedef struct cvl_choice {
    const cvl_backend *backend;
    const cvl_algorithm *algorithm;
    cvl_parameters parameters;
    int threads;
} cvl_choice;

typedef struct cvl_estimate {
    cvl_work run, pack;     /* on all threads together. The tuner fits a factor to each kind, for each algorithm. */
    cvl_work adapter;       /* around an adapted algorithm, whose factors do not apply to it */
    int64_t tasks;          /* how many pieces the threads can share */
    size_t workspace_bytes; /* exact, for all of the choice's threads */
    size_t guard_bytes;     /* the part of that which clean data never touches */
    size_t packed_bytes;    /* exact */
} cvl_estimate;

static inline double cvl_estimated_ns(const cvl_estimate *estimate) {
    return cvl_rough_ns(&estimate->run) +
           (estimate->adapter.of[CVL_CALL_STEPS] > 0 ? cvl_rough_ns(&estimate->adapter) : 0);
}

/* With the packing, where each call has to pack. */
static inline double cvl_estimated_call_ns(const cvl_estimate *estimate, const cvl_constraints *constraints) {
    return cvl_estimated_ns(estimate) + (constraints->weights_reused ? 0 : cvl_rough_ns(&estimate->pack));
}

/* A choice, made ready for one problem. Threads share it, so only `create` may change it. */
typedef struct cvl_instance {
    cvl_problem problem;
    cvl_constraints constraints;
    cvl_choice choice;
    cvl_estimate estimate;
    const cvl_algorithm *code; /* what packs and runs it: the choice's algorithm, or one that wraps it */
    void *state;               /* that code's own */
} cvl_instance;

/* What most algorithms share with their tasks. */
typedef struct cvl_job {
    const cvl_instance *instance;
    const cvl_call *call;
} cvl_job;

/* Those of transforms and streams have only the members before `candidates`, which are all that the tuner reads. */
struct cvl_algorithm {
    const char *name; /* stable: tuning files hold it. It contains its family: direct, gemm, fft or winograd. */
    int revision;     /* raised when stored parameters no longer mean the same */
    convolo_operation operation;
    bool spreads_round_off;         /* excluded by direct_only */
    bool fixed_threads;             /* the thread count is not its to tune: it is offered the constraint's alone */
    unsigned serves;                /* the problem's needs that it meets by itself; the adapter meets the others */
    const cvl_algorithm *adapts;    /* not NULL: this is that algorithm, always behind the adapter, and has no code */
    const cvl_algorithm *priced_as; /* not NULL: it counts its work as that one does, and takes its fitted factors */
    const char *parameter_names[CVL_MAX_PARAMETERS];

    /* Offers candidates, or returns the reason (a constant string) why there are none. The tuner adds thread counts
       and drops what exceeds the workspace limit, so offer a small candidate under a small limit. */
    const char *(*candidates)(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list);
    /* Fills a zeroed estimate. Runs for every candidate of every plan: a few microseconds at most, no allocation. */
    void (*estimate)(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *estimate);
    /* Sets instance->state. `destroy` runs after a failure too, if the state was set. May be NULL. */
    convolo_status (*create)(cvl_instance *instance);
    convolo_status (*pack)(const cvl_instance *instance, const cvl_call *call); /* NULL for weight gradients */
    convolo_status (*run)(const cvl_instance *instance, const cvl_call *call);
    void (*destroy)(void *state); /* NULL: cvl_free */

    /* Lets problems of other shapes share packed weights: a digest of whatever `pack` depends on, beside what
       cvl_digest_weights and `packing_parameters` cover. NULL, or a result of 0: they are never shared. */
    uint64_t (*packed_layout)(const cvl_instance *instance);
    /* A bit for each parameter that `pack` depends on. To share a packing, the tuner puts their values into the new
       problem's candidates, so `estimate` must bear that, and `create` may refuse it as unsupported. */
    unsigned packing_parameters;
};

/* Never 0. */
uint64_t cvl_digest(const void *bytes, size_t size);
#define CVL_DIGEST(...) cvl_digest((const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))
/* Of the type, the channels, the taps, and where each weight lies. */
uint64_t cvl_digest_weights(const cvl_problem *problem);
/* The `packed_layout` of an algorithm that depends on nothing more. */
uint64_t cvl_packs_any_shape_alike(const cvl_instance *instance);
/* Instances with the same result, unless it is 0, make the same packed weights of the same ones. */
uint64_t cvl_packed_layout(const cvl_instance *instance);
/* The parameters, with those that packing depends on taken from the model. */
cvl_parameters cvl_parameters_packing_as(const cvl_choice *model, cvl_parameters parameters);

/* Lets an algorithm serve problems with needs that it does not meet. */
typedef struct cvl_adapter {
    const char *(*candidates)(const cvl_algorithm *algorithm, const cvl_problem *problem,
                              const cvl_constraints *constraints, cvl_offers *list);
    cvl_algorithm code; /* which finds the algorithm in the choice */
} cvl_adapter;

struct cvl_backend {
    convolo_device device;
    convolo_memory memory; /* of packed weights and workspace */
    /* Why it cannot run here, or NULL. May be slow at first, so ask only when its algorithms are wanted. */
    const char *(*unavailable)(void);
    const char *(*model)(void);                   /* the processor's or the card's name */
    const cvl_algorithm *(*algorithm)(int index); /* NULL past the last */
    const cvl_adapter *adapter;                   /* NULL: none */

    void *(*allocate)(size_t bytes); /* as cvl_allocate */
    void (*free)(void *memory);
    /* Between any two of host memory and the back end's; ordered on the stream, and done with host memory on return. */
    convolo_status (*copy)(void *to, const void *from, size_t bytes, void *gpu_stream);
    convolo_status (*synchronize)(void *gpu_stream);
    /* Runs queue(data), and gives the seconds that its work took on the device's own clock. NULL: use the host's. */
    convolo_status (*time)(convolo_status (*queue)(void *data), void *data, void *gpu_stream, double *seconds);
};

/* The needs that the adapter must meet for this algorithm. */
unsigned cvl_unmet_needs(const cvl_algorithm *algorithm, const cvl_problem *problem);

/* The algorithm's offers, after the checks that all share; or the reason why there are none. */
const char *cvl_list_offers(const cvl_backend *backend, const cvl_algorithm *algorithm, const cvl_problem *problem,
                            const cvl_constraints *constraints, cvl_offers *list);
cvl_estimate cvl_estimate_choice(const cvl_problem *problem, const cvl_constraints *constraints,
                                 const cvl_choice *choice);
/* Whether workspace and packed weights, with the slack to align a caller's workspace, are within the limit. */
bool cvl_estimate_fits(const cvl_estimate *estimate, const cvl_constraints *constraints);

convolo_status cvl_instance_create(cvl_instance **instance, const cvl_problem *problem,
                                   const cvl_constraints *constraints, const cvl_choice *choice);
void cvl_instance_destroy(cvl_instance *instance);

#endif

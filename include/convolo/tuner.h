/* ---- Tunings: measured choices, and their files ------------------------------------------------------------- */

/* Threads may share a tuning. Wherever one is expected, NULL is the process's own: it starts from the file that
   convolo_tuning_default_path names and from the site's, and nothing is written until it is saved. */
CONVOLO_API convolo_status convolo_tuning_create(convolo_tuning **tuning);
CONVOLO_API void convolo_tuning_destroy(convolo_tuning *tuning);

/* CONVOLO_TUNING, else convolo/tuning.json in the user's XDG cache; NULL for a user without a home. */
CONVOLO_API const char *convolo_tuning_default_path(void);
/* Adds a file's entries; of two with one key, the later measurement stays. CONVOLO_NOT_FOUND: there is no such file. */
CONVOLO_API convolo_status convolo_tuning_load(convolo_tuning *tuning, const char *path);
/* Merges into the file, atomically and under a lock; a damaged or newer one is left as it is. NULL: the default path. */
CONVOLO_API convolo_status convolo_tuning_save(convolo_tuning *tuning, const char *path);

enum {
    CONVOLO_ENTRY_STALE = 1,  /* this build lacks its algorithm, or has another revision of it */
    CONVOLO_ENTRY_FOREIGN = 2 /* measured on another machine or instruction set */
};

/* Removes from a file the entries that have any of these flags. `removed` may be NULL. */
CONVOLO_API convolo_status convolo_tuning_prune(const char *path, unsigned flags, int *removed);

/* The library owns this struct and those of reports. Later versions only append fields. */
typedef struct convolo_tuning_entry {
    const char *problem, *constraints, *machine; /* the key */
    const char *function_algorithm, *plan_algorithm;
    double function_seconds, plan_seconds; /* a plan's call includes packing the weights */
    int64_t measured_at;                   /* seconds since 1970 */
    convolo_effort effort;
    unsigned flags;
} convolo_tuning_entry;

/* Calls visit(data, entry) for each entry in the order of their keys. An entry is valid during its call. */
CONVOLO_API convolo_status convolo_tuning_list(convolo_tuning *tuning,
                                               void (*visit)(void *data, const convolo_tuning_entry *entry),
                                               void *data);

/* ---- Reports: how a choice was made ------------------------------------------------------------------------- */

typedef enum convolo_verdict {
    CONVOLO_VERDICT_CHOSEN = 0,
    CONVOLO_VERDICT_SLOWER = 1,
    CONVOLO_VERDICT_NOT_TIMED = 2,
    CONVOLO_VERDICT_FAILED = 3,  /* it could not run, or its result was wrong */
    CONVOLO_VERDICT_DECLINED = 4 /* the algorithm does not serve this problem under these options */
} convolo_verdict;

/* An algorithm with its parameters and thread count. Times are of one call, and 0 where nothing was measured. */
typedef struct convolo_candidate {
    const char *algorithm;
    const char *parameters; /* such as "rows=4 tile=256" */
    const char *reason;     /* why it was not chosen */
    convolo_verdict verdict;
    int threads;
    int samples;       /* how often it was timed */
    int feature_count; /* of `features` */
    double seconds;    /* the best sample; without packing, unless the report is of a plan */
    double spread;     /* the median sample over the best, less 1 */
    double pack_seconds;
    double predicted_seconds;
    double error; /* relative L2, at sampled outputs; negative if not checked */
    size_t workspace_bytes, packed_bytes;
    const double *features; /* the cost model's inputs, for fitting it; their meaning may change between versions */
} convolo_candidate;

typedef enum convolo_source {
    CONVOLO_SOURCE_ESTIMATED = 0,
    CONVOLO_SOURCE_MEASURED = 1,
    CONVOLO_SOURCE_STORED = 2
} convolo_source;

/* One choice. A forward problem needs one; others may be computed in several parts, and an empty batch in none. */
typedef struct convolo_decision {
    const char *problem; /* as the tuning file's keys give it */
    const char *miss;    /* why no stored choice served; empty if one did */
    convolo_source source;
    int candidate_count;
    double seconds; /* spent on choosing */
} convolo_decision;

typedef struct convolo_report convolo_report;

enum {
    CONVOLO_REPORT_PLAN = 1, /* choose for a plan, which packs on every call, instead of for a function */
    CONVOLO_REPORT_FRESH = 2 /* ignore stored choices */
};

/* Chooses as planning does, so what it measures is kept in the options' tuning. It needs no arrays. */
CONVOLO_API convolo_status convolo_report_create(convolo_report **report, const convolo_problem *problem,
                                                 const convolo_options *options, unsigned flags);
CONVOLO_API void convolo_report_destroy(convolo_report *report);
/* Both give NULL past the last. Candidates are in the order of their verdicts and times: the chosen one is first. */
CONVOLO_API const convolo_decision *convolo_report_decision(const convolo_report *report, int decision);
CONVOLO_API const convolo_candidate *convolo_report_candidate(const convolo_report *report, int decision, int index);

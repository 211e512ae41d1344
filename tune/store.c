/* A tuning is a hash table of items. One lock serves all tunings: it is held briefly, and is easy to keep over fork. */
#include "tune/store.h"

#include "core/machine.h"
#include "core/memory.h"
#include "core/status.h"
#include "tune/text.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BUCKETS 1024

typedef struct node {
    struct node *next;
    cvl_item item;
    cvl_outline outline;
    char text[]; /* the key's */
} node;

struct convolo_tuning {
    node *bucket[BUCKETS]; /* by the problem's outline alone, so that a miss finds its relatives */
    int count;
    size_t text_bytes;
    bool has_new_wisdom;
    const cvl_item *calibration; /* this machine's, or NULL */
    char trouble[CVL_TROUBLE_BYTES];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static char machine_key[CVL_MODEL_BYTES + 16];

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(lock, unlock, unlock); }

static void initialize(void) {
    const cvl_machine *machine = cvl_this_machine();
    cvl_append(machine_key, sizeof machine_key, "%s; %s", machine->name, cvl_isa_name(machine->isa));
    cvl_make_printable(machine_key);
}

const char *cvl_machine_key(void) {
    pthread_once(&once, initialize);
    return machine_key;
}

bool cvl_is_this_machine(const char *machine) {
    size_t length = strlen(cvl_machine_key());
    return strncmp(machine, machine_key, length) == 0 && (machine[length] == '\0' || machine[length] == ';');
}

convolo_tuning *cvl_static_tuning(void) {
    static convolo_tuning tuning;
    return &tuning;
}

convolo_status convolo_tuning_create(convolo_tuning **tuning) {
    CVL_REQUIRE(tuning);
    *tuning = cvl_allocate_zeroed(sizeof **tuning);
    return *tuning ? CONVOLO_OK : CONVOLO_OUT_OF_MEMORY;
}

void convolo_tuning_destroy(convolo_tuning *tuning) {
    for (int i = 0; tuning && i < BUCKETS; i++)
        while (tuning->bucket[i]) {
            node *next = tuning->bucket[i]->next;
            cvl_free(tuning->bucket[i]);
            tuning->bucket[i] = next;
        }
    cvl_free(tuning);
}

/* ---- Keys ---- */

static size_t key_bytes(const cvl_key *key) {
    return strlen(key->problem) + strlen(key->constraints) + strlen(key->machine) + 3;
}

/* Returns the end of the text. */
static char *copy_key(cvl_key *to, const cvl_key *from, char *text) {
    char *constraints = stpcpy(text, from->problem) + 1;
    char *machine = stpcpy(constraints, from->constraints) + 1;
    char *end = stpcpy(machine, from->machine) + 1;
    *to = (cvl_key){text, constraints, machine};
    return end;
}

static int compare_items(const void *left, const void *right) {
    const cvl_item *a = left, *b = right;
    int order = (int)a->kind - (int)b->kind;
    order = order ? order : strcmp(a->key.machine, b->key.machine);
    order = order ? order : strcmp(a->key.constraints, b->key.constraints);
    return order ? order : strcmp(a->key.problem, b->key.problem);
}

static node **bucket_of(convolo_tuning *tuning, const cvl_outline *outline) {
    return &tuning->bucket[outline->lineage % BUCKETS];
}

static cvl_item *find_item(convolo_tuning *tuning, const cvl_item *like) {
    const cvl_outline outline = cvl_outline_of(like->key.problem);
    for (node *n = *bucket_of(tuning, &outline); n; n = n->next)
        if (n->outline.shape == outline.shape && compare_items(&n->item, like) == 0)
            return &n->item;
    return NULL;
}

/* ---- Adding ---- */

static convolo_status add_locked(convolo_tuning *tuning, const cvl_item *item) {
    cvl_item *old = find_item(tuning, item);
    if (old) {
        bool later = item->result.measured_at > old->result.measured_at;
        if (item->from_site == old->from_site ? later : old->from_site) {
            old->result = item->result;
            old->from_site = item->from_site;
        }
        return CONVOLO_OK;
    }
    node *added = cvl_allocate(sizeof *added + key_bytes(&item->key));
    if (!added)
        return CONVOLO_OUT_OF_MEMORY;
    added->outline = cvl_outline_of(item->key.problem);
    node **bucket = bucket_of(tuning, &added->outline);
    added->next = *bucket;
    added->item = *item;
    copy_key(&added->item.key, &item->key, added->text);
    *bucket = added;
    tuning->count++;
    tuning->text_bytes += key_bytes(&item->key);
    tuning->has_new_wisdom |= item->kind == CVL_ITEM_WISDOM;
    if (item->kind == CVL_ITEM_CALIBRATION && strcmp(item->key.machine, cvl_machine_key()) == 0)
        tuning->calibration = &added->item;
    return CONVOLO_OK;
}

convolo_status cvl_tuning_add(convolo_tuning *tuning, const cvl_item *item) {
    lock();
    convolo_status status = add_locked(tuning, item);
    unlock();
    return status;
}

static convolo_status keep(convolo_tuning *tuning, cvl_item item) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    item.result.measured_at = (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
    lock();
    const cvl_item *old = find_item(tuning, &item);
    if (old) /* It must replace even an entry from a clock that ran ahead. */
        item.result.measured_at = cvl_max(item.result.measured_at, old->result.measured_at + 1);
    convolo_status status = add_locked(tuning, &item);
    unlock();
    return status;
}

convolo_status cvl_tuning_keep(convolo_tuning *tuning, const cvl_key *key, const cvl_result *result) {
    return keep(tuning, (cvl_item){CVL_ITEM_CHOICE, false, *key, *result});
}

convolo_status cvl_tuning_keep_calibration(convolo_tuning *tuning, const cvl_calibration *calibration) {
    return keep(tuning,
                (cvl_item){CVL_ITEM_CALIBRATION, false, {"", "", cvl_machine_key()}, {.calibration = *calibration}});
}

void cvl_tuning_note_trouble(convolo_tuning *tuning, const char *message) {
    lock();
    if (!strstr(tuning->trouble, message))
        cvl_append(tuning->trouble, sizeof tuning->trouble, "; %s", message);
    unlock();
}

/* ---- Finding ---- */

void cvl_tuning_trouble(convolo_tuning *tuning, char text[CVL_TROUBLE_BYTES]) {
    lock();
    memcpy(text, tuning->trouble, CVL_TROUBLE_BYTES);
    unlock();
}

bool cvl_tuning_calibration(convolo_tuning *tuning, cvl_calibration *calibration) {
    lock();
    const bool stored = tuning->calibration;
    *calibration = stored ? tuning->calibration->result.calibration : (cvl_calibration){*cvl_built_in_rates()};
    unlock();
    return stored;
}

static convolo_status explain_miss(convolo_tuning *tuning, const cvl_key *key) {
    const cvl_outline outline = cvl_outline_of(key->problem);
    const cvl_key *near = NULL;
    for (node *n = *bucket_of(tuning, &outline); n; n = n->next)
        if (n->outline.shape == outline.shape && strcmp(n->item.key.problem, key->problem) == 0 &&
            (!near || strcmp(n->item.key.machine, key->machine) == 0))
            near = &n->item.key;
    if (!near)
        return cvl_fail(CONVOLO_NOT_FOUND, "nothing is stored for this problem and layout%s", tuning->trouble);
    if (strcmp(near->machine, key->machine) != 0)
        return cvl_fail(CONVOLO_NOT_FOUND, "it is stored for another machine (%s), not this one (%s)%s", near->machine,
                        key->machine, tuning->trouble);
    return cvl_fail(CONVOLO_NOT_FOUND, "it is stored under other constraints (%s), not these (%s)%s", near->constraints,
                    key->constraints, tuning->trouble);
}

convolo_status cvl_tuning_find(convolo_tuning *tuning, const cvl_key *key, convolo_effort effort, cvl_result *result) {
    convolo_status status = CONVOLO_OK;
    lock();
    const cvl_item *item = find_item(tuning, &(cvl_item){.kind = CVL_ITEM_CHOICE, .key = *key});
    if (!item)
        status = explain_miss(tuning, key);
    else if (effort == CONVOLO_EXHAUSTIVE && item->result.effort != CONVOLO_EXHAUSTIVE)
        status = cvl_fail(CONVOLO_NOT_FOUND, "the stored choice is not from an exhaustive search");
    else
        *result = item->result;
    unlock();
    return status;
}

/* Keys break ties, so that the order in which entries came does not matter. */
static bool is_nearer(const cvl_kinship *a, const node *first, const cvl_kinship *b, const node *second) {
    const int order = cvl_compare_kinships(a, b);
    return (order ? order : compare_items(&first->item, &second->item)) < 0;
}

int cvl_tuning_relatives(convolo_tuning *tuning, const cvl_key *key, cvl_relative relatives[CVL_MOST_RELATIVES]) {
    const cvl_outline outline = cvl_outline_of(key->problem);
    const node *found[CVL_MOST_RELATIVES + 1];
    cvl_kinship kinships[CVL_MOST_RELATIVES + 1];
    int count = 0;
    lock();
    for (const node *n = *bucket_of(tuning, &outline); n; n = n->next) {
        if (n->outline.lineage != outline.lineage || n->item.kind != CVL_ITEM_CHOICE ||
            strcmp(n->item.key.constraints, key->constraints) != 0 || strcmp(n->item.key.machine, key->machine) != 0)
            continue;
        const cvl_kinship kinship = cvl_kinship_of(&outline, &n->outline);
        int at = count;
        for (; at > 0 && is_nearer(&kinship, n, &kinships[at - 1], found[at - 1]); at--) {
            found[at] = found[at - 1];
            kinships[at] = kinships[at - 1];
        }
        found[at] = n;
        kinships[at] = kinship;
        count += count < CVL_MOST_RELATIVES;
    }
    for (int i = 0; i < count; i++)
        relatives[i] = (cvl_relative){kinships[i], found[i]->item.result};
    unlock();
    return count;
}

bool cvl_tuning_is_empty(convolo_tuning *tuning) {
    lock();
    bool empty = tuning->count == 0;
    unlock();
    return empty;
}

convolo_status cvl_tuning_items(convolo_tuning *tuning, cvl_item **items, int *count) {
    lock();
    cvl_item *copy = cvl_allocate((size_t)tuning->count * sizeof *copy + tuning->text_bytes + 1);
    *count = 0;
    char *text = copy ? (char *)(copy + tuning->count) : NULL;
    for (int i = 0; copy && i < BUCKETS; i++)
        for (const node *n = tuning->bucket[i]; n; n = n->next) {
            copy[*count] = n->item;
            text = copy_key(&copy[(*count)++].key, &n->item.key, text);
        }
    unlock();
    *items = copy;
    if (!copy)
        return CONVOLO_OUT_OF_MEMORY;
    qsort(copy, (size_t)*count, sizeof *copy, compare_items);
    return CONVOLO_OK;
}

/* ---- Wisdom ---- */

/* FFTW exports a header line, an indented line for each plan, and a closing parenthesis. */
convolo_status cvl_tuning_keep_wisdom(convolo_tuning *tuning, const char *text) {
    size_t bytes = strlen(text) + 1;
    char *lines = cvl_allocate(bytes), *rest = NULL;
    if (!lines)
        return CONVOLO_OUT_OF_MEMORY;
    memcpy(lines, text, bytes);
    cvl_item item = {.kind = CVL_ITEM_WISDOM, .key = {.machine = cvl_machine_key()}};
    convolo_status status = CONVOLO_OK;
    for (char *line = strtok_r(lines, "\n", &rest); line && status == CONVOLO_OK; line = strtok_r(NULL, "\n", &rest)) {
        item.key.problem = strchr(line, '(');
        if (line[0] == '(')
            item.key.constraints = line;
        else if (item.key.problem && item.key.constraints)
            status = cvl_tuning_add(tuning, &item);
    }
    cvl_free(lines);
    return status;
}

static bool is_usable_wisdom(const cvl_item *item) {
    return item->kind == CVL_ITEM_WISDOM && cvl_is_this_machine(item->key.machine);
}

static convolo_status import_all(const cvl_item *items, int count, bool (*import)(const char *text)) {
    size_t bytes = 1;
    for (int i = 0; i < count; i++)
        bytes += is_usable_wisdom(&items[i]) ? key_bytes(&items[i].key) : 0;
    char *text = cvl_allocate(bytes);
    if (!text)
        return CONVOLO_OUT_OF_MEMORY;
    for (int i = 0; i < count;) {
        if (!is_usable_wisdom(&items[i])) {
            i++;
            continue;
        }
        const char *header = items[i].key.constraints;
        char *end = stpcpy(text, header);
        for (; i < count && is_usable_wisdom(&items[i]) && strcmp(items[i].key.constraints, header) == 0; i++)
            end = stpcpy(stpcpy(end, "\n"), items[i].key.problem);
        stpcpy(end, ")");
        import(text);
    }
    cvl_free(text);
    return CONVOLO_OK;
}

convolo_status cvl_tuning_give_wisdom(convolo_tuning *tuning, bool (*import)(const char *text)) {
    lock();
    bool needed = tuning->has_new_wisdom;
    unlock();
    if (!needed)
        return CONVOLO_OK;
    cvl_item *items = NULL;
    int count = 0;
    CVL_TRY(cvl_tuning_items(tuning, &items, &count));
    convolo_status status = import_all(items, count, import);
    cvl_free(items);
    lock();
    tuning->has_new_wisdom = status != CONVOLO_OK || tuning->count != count;
    unlock();
    return status;
}

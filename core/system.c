/* The operating system: the part that all share, and then what Linux and macOS each do their own way. */
#include "core/system.h"

#include "core/arithmetic.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define MOST_TRIED_THREADS 1024

static bool counts_every_mapping(void);

static double seconds_on(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

double cvl_now(void) { return seconds_on(CLOCK_MONOTONIC); }

double cvl_thread_seconds(void) { return seconds_on(CLOCK_THREAD_CPUTIME_ID); }

long cvl_preemptions(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_nivcsw : 0;
}

static int online_cores(void) { return (int)cvl_max(sysconf(_SC_NPROCESSORS_ONLN), 1); }

static bool is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

bool cvl_is_address_space_limited(void) {
    return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) || counts_every_mapping();
}

bool cvl_has_address_space(size_t bytes) {
    if (bytes == 0 || !cvl_is_address_space_limited())
        return true;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

static void *wait_at(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

typedef struct tried_thread {
    pthread_t id;
    void *stack;
} tried_thread;

/* The stack is mapped here, since glibc would keep one of its own, and with it the room that was found. */
static bool start_thread(tried_thread *thread, pthread_attr_t *attributes, size_t stack_bytes, pthread_mutex_t *gate) {
    thread->stack = mmap(NULL, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thread->stack == MAP_FAILED)
        return false;
    if (pthread_attr_setstack(attributes, thread->stack, stack_bytes) == 0 &&
        pthread_create(&thread->id, attributes, wait_at, gate) == 0)
        return true;
    munmap(thread->stack, stack_bytes);
    return false;
}

int cvl_startable_threads(int wanted, size_t stack_bytes) {
    tried_thread threads[MOST_TRIED_THREADS];
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return 0;
    if (stack_bytes > 0)
        pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_attr_getstacksize(&attributes, &stack_bytes); /* the default, unless that size was accepted */
    int started = 0;
    pthread_mutex_lock(&gate);
    while (started < cvl_min(wanted, MOST_TRIED_THREADS) &&
           start_thread(&threads[started], &attributes, stack_bytes, &gate))
        started++;
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < started; i++) {
        pthread_join(threads[i].id, NULL);
        munmap(threads[i].stack, stack_bytes);
    }
    pthread_attr_destroy(&attributes);
    return started == MOST_TRIED_THREADS ? wanted : started;
}

void cvl_pin_library(void (*function)(void)) {
    Dl_info found;
    if (dladdr((void *)function, &found) && found.dli_fname)
        (void)dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

#ifdef __linux__ /* with glibc or musl */

#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/auxv.h>

#define FORKED_WITHOUT_EXEC 0x40 /* among a task's flags */
#define MOST_CORES 8192
#define PATH_BYTES 1024

/* Reads the start of one of the kernel's files, without allocating. The text is empty on failure. */
__attribute__((format(printf, 3, 4))) static char *read_text(char *text, size_t size, const char *path_format, ...) {
    char path[PATH_BYTES];
    va_list arguments;
    va_start(arguments, path_format);
    (void)vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    text[file < 0 ? 0 : cvl_max(read(file, text, size - 1), 0)] = '\0';
    if (file >= 0)
        close(file);
    return text;
}

/* The number after that many spaces, or 0. */
static long long number_after(const char *text, int spaces) {
    for (; text && spaces > 0; spaces--)
        text = strchr(text + (*text == ' '), ' ');
    return text ? strtoll(text, NULL, 10) : 0;
}

static bool counts_every_mapping(void) {
    static atomic_char policy;
    char text[4];
    if (!policy)
        policy = *read_text(text, sizeof text, "/proc/sys/vm/overcommit_memory") ? text[0] : '0';
    return policy == '2';
}

const char *cvl_trusted_variable(const char *name) { return getauxval(AT_SECURE) ? NULL : getenv(name); }

size_t cvl_cache_bytes(int level) {
#ifdef _SC_LEVEL1_DCACHE_SIZE
    long bytes = sysconf((int[]){_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE}[level - 1]);
    if (bytes > 0)
        return (size_t)bytes;
#endif
    static const char folder[] = "/sys/devices/system/cpu/cpu0/cache/index";
    char text[32];
    for (int i = 0; *read_text(text, sizeof text, "%s%d/level", folder, i); i++)
        if (number_after(text, 0) == level && *read_text(text, sizeof text, "%s%d/type", folder, i) != 'I')
            return (size_t)number_after(read_text(text, sizeof text, "%s%d/size", folder, i), 0) << 10;
    return 0;
}

void cvl_processor_model(char *model, size_t size) {
    read_text(model, size, "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
    model[strcspn(model, "\n")] = '\0';
}

int cvl_affine_cores(void) {
    cpu_set_t cores[MOST_CORES / CPU_SETSIZE] = {0};
    return sched_getaffinity(0, sizeof cores, cores) == 0 ? CPU_COUNT_S(sizeof cores, cores) : online_cores();
}

/* Version 2 of control groups has no names for its hierarchies. Where there is no quota, it reads as 0 or -1. */
static int quota_of_group(const char *root, const char *hierarchy, const char *group) {
    char text[64];
    const char *file = *hierarchy ? "cpu.cfs_quota_us" : "cpu.max";
    int64_t quota =
        number_after(read_text(text, sizeof text, "%s/sys/fs/cgroup/%s%s/%s", root, hierarchy, group, file), 0);
    if (*hierarchy && quota > 0)
        read_text(text, sizeof text, "%s/sys/fs/cgroup/%s%s/cpu.cfs_period_us", root, hierarchy, group);
    int64_t period = number_after(text, *hierarchy ? 0 : 1);
    return quota > 0 && period > 0 ? (int)cvl_min(cvl_ceil_div(quota, period), INT_MAX) : INT_MAX;
}

static bool controls_time(const char *hierarchy) {
    for (const char *name = hierarchy; name; name = strchr(name, ',')) {
        name += *name == ',';
        if (strncmp(name, "cpu", 3) == 0 && (name[3] == ',' || !name[3]))
            return true;
    }
    return !*hierarchy;
}

/* Every group above ours binds too, and in a container the top one may be the only one that is mounted. */
int cvl_quota_cores(const char *root) {
    char lines[4096], *rest = read_text(lines, sizeof lines, "%s/proc/self/cgroup", root);
    int cores = INT_MAX;
    for (char *group; (group = strsep(&rest, "\n"));) {
        strsep(&group, ":");
        const char *hierarchy = strsep(&group, ":");
        if (!hierarchy || !group || !controls_time(hierarchy))
            continue;
        for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
            *end = '\0';
            cores = (int)cvl_min(cores, quota_of_group(root, hierarchy, group));
        }
    }
    return cores;
}

bool cvl_is_crowded(void) {
    char text[96];
    return number_after(read_text(text, sizeof text, "/proc/loadavg"), 3) > online_cores();
}

size_t cvl_block_bytes(void *memory) { return malloc_usable_size(memory); }

void cvl_prefer_huge_pages(void *memory, size_t bytes) { (void)madvise(memory, bytes, MADV_HUGEPAGE); }

static bool holds(const struct dl_phdr_info *object, uintptr_t address) {
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_LOAD &&
            address - (object->dlpi_addr + object->dlpi_phdr[i].p_vaddr) < object->dlpi_phdr[i].p_memsz)
            return true;
    return false;
}

enum { OURS = 1, THEIRS };

static int whose(struct dl_phdr_info *object, size_t size, void *theirs) {
    (void)size;
    return holds(object, (uintptr_t)holds) ? OURS : holds(object, (uintptr_t)theirs) ? THEIRS : 0;
}

/* The loader lists objects as they came, and a library before those that it brought. */
bool cvl_may_be_inherited(void (*function)(void)) {
    if (dl_iterate_phdr(whose, (void *)function) != THEIRS)
        return false;
    char text[512];
    const char *after_name = strrchr(read_text(text, sizeof text, "/proc/self/stat"), ')');
    return number_after(after_name, 7) & FORKED_WITHOUT_EXEC;
}

#elif defined(__APPLE__)

#include <malloc/malloc.h>
#include <sys/sysctl.h>

static bool counts_every_mapping(void) { return false; }

const char *cvl_trusted_variable(const char *name) { return issetugid() ? NULL : getenv(name); }

/* Level 0 is the fastest kind of core. */
size_t cvl_cache_bytes(int level) {
    static const char *const names[][2] = {{"hw.perflevel0.l1dcachesize", "hw.l1dcachesize"},
                                           {"hw.perflevel0.l2cachesize", "hw.l2cachesize"},
                                           {"hw.perflevel0.l3cachesize", "hw.l3cachesize"}};
    for (int i = 0; i < 2; i++) {
        uint64_t bytes = 0;
        size_t size = sizeof bytes;
        if (sysctlbyname(names[level - 1][i], &bytes, &size, NULL, 0) == 0 && bytes > 0)
            return bytes;
    }
    return 0;
}

void cvl_processor_model(char *model, size_t size) {
    if (sysctlbyname("machdep.cpu.brand_string", model, &size, NULL, 0) != 0)
        model[0] = '\0';
}

int cvl_affine_cores(void) { return online_cores(); }

int cvl_quota_cores(const char *root) { return (void)root, INT_MAX; }

bool cvl_is_crowded(void) {
    double load;
    return getloadavg(&load, 1) == 1 && load > online_cores();
}

size_t cvl_block_bytes(void *memory) { return malloc_size(memory); }

void cvl_prefer_huge_pages(void *memory, size_t bytes) { (void)memory, (void)bytes; }

/* LLVM's OpenMP, the usual one here, starts afresh in a child. */
bool cvl_may_be_inherited(void (*function)(void)) { return (void)function, false; }

#else
#error "core/system.c knows only Linux and macOS"
#endif

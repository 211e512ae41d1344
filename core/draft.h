/* A file's next version, which takes its place only once it is whole. The tools compile this too, so it stands on the C
   library alone, and fails by returning false with errno set. */
#ifndef CVL_CORE_DRAFT_H
#define CVL_CORE_DRAFT_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct cvl_draft {
    int descriptor; /* open for reading and writing */
    char target[PATH_MAX];
    char name[PATH_MAX]; /* empty where the system has nameless files, of which even a kill leaves nothing */
} cvl_draft;

/* The file that writing to `path` would make or replace: symbolic links are followed, even to nothing. */
bool cvl_draft_target(const char *path, char target[PATH_MAX]);

/* Refuses a target that is read-only. One that exists passes on its permissions, and its owner if that is allowed. */
bool cvl_draft_open(cvl_draft *draft, const char *path);
/* Syncs and renames: whatever happens, the target holds either its old contents or all of the new. Closes the draft. */
bool cvl_draft_publish(cvl_draft *draft);
/* Keeps errno. */
void cvl_draft_discard(cvl_draft *draft);

/* A file in the folder of `path` that lasts while it is open; or -1. */
int cvl_scratch_beside(const char *path);
bool cvl_write_at(int descriptor, int64_t offset, const void *data, size_t size);

#endif

/* Keeps a command's outputs off its other files. */
#include "cli/clashes.h"

#include "formats/output.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file; or, for one that is yet to be made, its folder and its name there. */
typedef struct identity {
    struct stat about;
    char name[PATH_MAX];
} identity;

/* False for pipes and devices, which hold nothing to lose. */
static bool identify(const cli_file *file, identity *id) {
    char target[PATH_MAX];
    id->name[0] = '\0';
    if (!file->path)
        return false;
    if (strcmp(file->path, "-") == 0)
        return fstat(file->is_output ? STDOUT_FILENO : STDIN_FILENO, &id->about) == 0 && S_ISREG(id->about.st_mode);
    if (stat(file->path, &id->about) == 0)
        return S_ISREG(id->about.st_mode);
    if (!cvl_draft_target(file->path, target))
        return false;
    const char *slash = strrchr(target, '/');
    snprintf(id->name, sizeof id->name, "%s", slash ? slash + 1 : target);
    return stat(dirname(target), &id->about) == 0;
}

static bool are_one(const cli_file *first, const cli_file *second) {
    identity a, b;
    return identify(first, &a) && identify(second, &b) && a.about.st_dev == b.about.st_dev &&
           a.about.st_ino == b.about.st_ino && strcmp(a.name, b.name) == 0;
}

bool cli_overwrites(const char *output_path, const char *input_path) {
    return are_one(&(cli_file){.path = output_path, .is_output = true}, &(cli_file){.path = input_path});
}

bool cli_files_are_distinct(const cli_file *files) {
    for (const cli_file *output = files; output->role; output++)
        for (const cli_file *other = files; output->is_output && other->role; other++) {
            if (other == output || !are_one(output, other))
                continue;
            if (other->is_output)
                return cli_fail("%s and %s are the same file, %s", output->role, other->role, output->path);
            return cli_fail("%s %s would overwrite %s; give another name", output->role, output->path, other->role);
        }
    return true;
}

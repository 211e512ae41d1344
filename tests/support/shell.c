/* Tests that drive the built program through the shell, in a scratch directory. */
#include "tests/support/shell.h"

#include "tests/support/test.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char build_directory[PATH_MAX], scratch[] = "scratch-XXXXXX";

int shell_enter_scratch(void **state) {
    (void)state;
    const char *source = getenv("srcdir");
    char text[2 * PATH_MAX], root[PATH_MAX];
    if (!getcwd(build_directory, sizeof build_directory) || !realpath(source ? source : "..", root))
        return -1;
    snprintf(text, sizeof text, "%s/tests/fixtures", root);
    setenv("FIXTURES", text, 1);
    snprintf(text, sizeof text, "%s:%s", build_directory, getenv("PATH"));
    setenv("PATH", text, 1);
    setenv("OPENBLAS_NUM_THREADS", "1", 0); /* its idle threads would spin through each short run */
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

int shell_leave_scratch(void **state) {
    (void)state;
    if (chdir(build_directory) != 0)
        return -1;
    shell_ok("rm -r %s", scratch);
    return 0;
}

void shell_expect(int status, const char *words, const char *format, ...) {
    char command[2048], grouped[sizeof command + 32], output[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    snprintf(grouped, sizeof grouped, "(%s) 2>&1 </dev/null", command);
    FILE *pipe = popen(grouped, "r");
    if (!pipe)
        fail_with("cannot start: %s", command);
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    int ending = pclose(pipe);
    bool said_it = words ? strstr(output, words) != NULL : !output[0];
    if (!WIFEXITED(ending) || WEXITSTATUS(ending) != status || !said_it)
        fail_with("%s\nshould give %d and \"%s\", but gave %d and:\n%s", command, status, words ? words : "",
                  WEXITSTATUS(ending), output);
}

void shell_write_file(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
        fail_with("cannot write %s", path);
}

void shell_write_text(const char *path, const char *text) { shell_write_file(path, text, strlen(text)); }

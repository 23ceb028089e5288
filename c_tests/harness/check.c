#include "check.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static char who[128];
static int my_rank;
static _Thread_local char activity[256];
static int log_file = -1, real_stdout = -1, real_stderr = STDERR_FILENO;

static void on_signal(int number)
{
    const char *what = number == SIGTERM ? "stopped in " : "crashed in ";
    char line[sizeof who + sizeof activity + 16];
    char *end = stpcpy(stpcpy(stpcpy(stpcpy(line, what), who), activity), "\n");
    if (write(real_stderr, line, end - line) < 0)
        _exit(EXIT_FAILURE);
    signal(number, SIG_DFL);
    raise(number);
}

void check_start(int rank)
{
    my_rank = rank;
    doing_test("set-up");
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGTERM, on_signal);
    signal(SIGSEGV, on_signal);
}

void doing_test(const char *name)
{
    snprintf(who, sizeof who, "%s on rank %d: ", name, my_rank);
    activity[0] = '\0';
}

void doing(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(activity, sizeof activity, format, values);
    va_end(values);
}

void fail_at(const char *file, int line, const char *format, ...)
{
    char reason[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    fprintf(stderr, "FAILED %s%s\n  %s:%d: %s\n%s", who, activity, file, line, reason,
            log_file < 0 ? "" : log_end());
    _exit(EXIT_FAILURE);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size ? size : 1);
    CHECK_THAT(memory, "no memory for %zu times %zu bytes", count, size);
    return memory;
}

size_t address_space(void)
{
    size_t pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(statm && fscanf(statm, "%zu", &pages) == 1 && fclose(statm) == 0);
    return pages * getpagesize();
}

void log_begin(void)
{
    fflush(stdout);
    real_stdout = dup(STDOUT_FILENO);
    real_stderr = dup(STDERR_FILENO);
    log_file = memfd_create("log", 0);
    CHECK(dup2(log_file, STDOUT_FILENO) >= 0 && dup2(log_file, STDERR_FILENO) >= 0);
}

const char *log_end(void)
{
    static char text[256 * KiB];
    fflush(stdout);
    ssize_t length = pread(log_file, text, sizeof text - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
    dup2(real_stdout, STDOUT_FILENO);
    dup2(real_stderr, STDERR_FILENO);
    close(real_stdout);
    close(real_stderr);
    real_stderr = STDERR_FILENO;
    close(log_file);
    log_file = -1;
    return text;
}

int occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text += strlen(part))
        count++;
    return count;
}

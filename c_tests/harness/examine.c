#include "examine.h"

#include <poll.h>
#include <regex.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE = 40 };

const char *text(const char *format, ...)
{
    static char texts[64][512];
    static unsigned count;
    char *next = texts[count++ % LENGTH(texts)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next, sizeof *texts, format, arguments);
    va_end(arguments);
    return next;
}

static bool matches(const char *report, const char *pattern)
{
    regex_t compiled;
    CHECK_THAT(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE) == 0, "bad: %s", pattern);
    bool found = regexec(&compiled, report, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static const char *ask(const char *arguments, void (*idle)(void))
{
    static char report[256 * KiB];
    char command[256];
    snprintf(command, sizeof command, "\"$UCC_TEST_INFO\" --job %s 2>&1; echo status $?", arguments);
    FILE *tool = popen(command, "r");
    CHECK(tool);
    size_t length = 0;
    for (ssize_t got = 1; got > 0; length += got) {
        while (idle && poll(&(struct pollfd){fileno(tool), POLLIN}, 1, 0) == 0)
            idle();
        CHECK((got = read(fileno(tool), report + length, sizeof report - 1 - length)) >= 0);
    }
    report[length] = '\0';
    CHECK(pclose(tool) == 0);
    return report;
}

const char *examine(const char *arguments, void (*idle)(void), const char *const *patterns)
{
    for (time_t start = time(NULL);;) {
        const char *report = ask(arguments, idle), *const *missing = patterns;
        CHECK_THAT(matches(report, "^status [01]$"), "the tool has failed:\n%s", report);
        while (*missing && matches(report, *missing))
            missing++;
        if (!*missing || time(NULL) > start + PATIENCE) {
            printf("%s\n", report);
            fflush(stdout);
            CHECK_THAT(!*missing, "nothing in that report matches %s", *missing);
            return report;
        }
    }
}

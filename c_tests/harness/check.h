/* How a test fails, and how it reads the library's log. Knows neither UCC nor MPI. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define EACH(item, array) \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + LENGTH(array); item++)
#define KiB ((size_t)1 << 10)
#define MiB ((size_t)1 << 20)
#define EXIT_SKIPPED 77

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("not true: %s", #condition))
#define CHECK_THAT(condition, ...) ((condition) ? (void)0 : FAIL(__VA_ARGS__))

/* Failures, and the SIGTERM that ends a hung job, will say what this rank was doing. */
void check_start(int rank);
void doing_test(const char *name);
void doing(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void fail_at(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Zeroed memory, or a failed test. */
void *allocate(size_t count, size_t size);
/* The bytes that this process has mapped. */
size_t address_space(void);

/* Collects standard output and error, where the log goes. The text lasts until the next log_end. */
void log_begin(void);
const char *log_end(void);
int occurrences(const char *text, const char *part);

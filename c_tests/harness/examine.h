/* Runs `ucc_info --job`, which UCC_TEST_INFO names. Knows neither UCC nor MPI. */
#pragma once

#include "check.h"

/* Asks until the report has a match for each of the `patterns`, as ranks take their time to get
 * stuck. They are extended regular expressions. `idle` may be NULL. The text lasts until the next. */
#define EXAMINE(arguments, idle, ...) examine(arguments, idle, (const char *[]){__VA_ARGS__, NULL})
const char *examine(const char *arguments, void (*idle)(void), const char *const *patterns);

/* As printf. The text lasts for 63 more calls. */
const char *text(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A refused call logs one line that says why, and writes nothing. */
#pragma once

#include <ucc/api/uccx.h>

#include "../harness/harness.h"

/* `outputs` is a variable that holds all that the call could write. */
#define CHECK_REFUSED(call, wanted, outputs, words) \
    do { \
        char before[sizeof(outputs)]; \
        memcpy(before, &(outputs), sizeof before); \
        log_begin(); \
        ucc_status_t status = (call); \
        const char *log = log_end(); \
        CHECK_STATUS(status, wanted); \
        CHECK_THAT(strstr(log, words) && occurrences(log, "\n") == 1, "the log says: %s", log); \
        CHECK(memcmp(before, &(outputs), sizeof before) == 0); \
    } while (0)

/* What GARBAGE leaves in an entry. */
#define UNTOUCHED 0xA5A5A5A5A5A5A5A5u

/* Sets a pointer to an array, and a count to its length. */
#define LIST(count, pointer, type, ...) \
    .count = LENGTH(((type[]){__VA_ARGS__})), .pointer = (type[]){__VA_ARGS__}

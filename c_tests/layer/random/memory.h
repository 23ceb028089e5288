/* The kinds of memory that a buffer may lie in. */
#pragma once

#include "../job.h"

enum memory { HEAP, FROM_MPI, DEVICE };

char *memory_allocate(enum memory kind, size_t bytes);
void memory_free(enum memory kind, char *memory);
/* Copies to or from memory of that kind. */
void memory_copy(enum memory kind, char *to, const char *from, size_t bytes);

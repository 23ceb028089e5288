/* A rule of an emulator, shown by a small program that runs in processes of its own. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda_api.h"
#include "emu.h"

typedef struct {
    const char *name;
    void (*program)(void);
    /* What one of the processes must say as it aborts, or FAULTS. Null if all must succeed. */
    const char *complaint;
    int processes;
} rule_t;

#define FAULTS "<segmentation fault>"
#define RULE(program, ...) {#program, program, __VA_ARGS__}

#define IS(actual, expected) is_at(__FILE__, __LINE__, #actual, (long)(actual), (long)(expected))
#define OK(call) IS(call, 0)
void is_at(const char *file, int line, const char *text, long actual, long expected);

/* Defined by each list of rules, which ends with an empty one. */
extern const rule_t rules[];

extern int rank, ranks;
/* Gives every process the bytes of rank 0. */
void share(void *bytes, size_t count);
void barrier(void);

CUcontext start_cuda(int device);
CUstream new_stream(void);
CUdeviceptr on_device(const void *bytes, size_t count);
/* A word of pinned memory that is 0. */
volatile uint32_t *new_word(void);
/* Holds a stream until the word that is returned is set to 1. */
volatile uint32_t *hold(CUstream stream);
/* Whether the stream still has work, after ample time for any that is free to run. */
bool is_stuck(CUstream stream);
/* Ends the stream's capture, and instantiates its graph. */
CUgraphExec end_capture(CUstream stream);

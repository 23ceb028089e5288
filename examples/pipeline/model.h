/* A toy language model and its data. It computes with integers, so results compare exactly. */
#pragma once

#include <stdint.h>

enum { LAYERS = 12, SEQUENCES = 200, CAPACITY = 512 };

extern const char *const layer_names[LAYERS];

/* Some sequences, end to end. */
struct batch {
    uint64_t length;
    uint32_t values[CAPACITY];    /* The tokens, and then each layer's activations. */
    uint32_t positions[CAPACITY]; /* The output of the global layer, which all others read. */
};

void run_layer(int layer, struct batch *batch);

uint64_t sequence_length(uint64_t sequence);
void read_sequence(uint64_t sequence, uint32_t *tokens);

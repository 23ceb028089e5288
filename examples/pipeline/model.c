#include "model.h"

enum { POSITIONS_LAYER = 0, START_TOKEN = 0 };

const char *const layer_names[LAYERS] = {
    "positions", "embedding", "blocks",   "blocks.0", "blocks.1", "blocks.2",
    "blocks.3",  "blocks.4",  "blocks.5", "blocks.6", "blocks.7", "head",
};

void run_layer(int layer, struct batch *batch)
{
    uint32_t *values = batch->values, *positions = batch->positions;
    for (uint64_t at = 0; at < batch->length; at++) {
        if (layer == POSITIONS_LAYER) {
            positions[at] = values[at] == START_TOKEN ? 0 : positions[at - 1] + 1;
        } else {
            /* Like attention, it looks back, but not into another sequence. */
            uint32_t before = positions[at] > 0 ? values[at - 1] : 0;
            values[at] = values[at] * (2 * layer + 1) + before + positions[at] + layer;
        }
    }
}

uint64_t sequence_length(uint64_t sequence)
{
    return 2 + sequence * sequence * 31 % 293;
}

void read_sequence(uint64_t sequence, uint32_t *tokens)
{
    tokens[0] = START_TOKEN;
    for (uint64_t at = 1; at < sequence_length(sequence); at++)
        tokens[at] = 1 + (sequence * 7919 + at * at) % 50000;
}

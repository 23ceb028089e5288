/* The memory that collectives work on. Tests never dereference it: they go through these calls,
 * so every test runs on every kind of memory.
 *
 * A buffer lies between guard bytes, and keeps an image of what it should hold. */
#pragma once

#include "memory.h"
#include "world.h"

struct buffer {
    char *at; /* The address to give the library. */
    size_t bytes;
    enum memory kind;
    ucc_memory_type_t type;
    char *allocation, *image;
    bool read_only;
};

enum buffer_option {
    BUFFER_PROTECTABLE = 1, /* Has its pages to itself, for buffer_protect. */
    BUFFER_SPARSE = 2,      /* Starts as untouched zeros, and has no image but of its guards. */
};

/* Starts `skew` bytes past a cache line, full of a filler that no collective produces. */
struct buffer *buffer_new(size_t bytes, size_t skew, unsigned options);
void buffer_free(struct buffer *buffer);
void buffer_clear(struct buffer *buffer);
/* Makes any write to host memory a fault, until it is cleared or freed. */
void buffer_protect(struct buffer *buffer);

void buffer_read(const struct buffer *buffer, size_t offset, void *data, size_t bytes);
/* Changes the memory only, as the library would. */
void buffer_store(struct buffer *buffer, size_t offset, const void *data, size_t bytes);
/* Changes the image only. */
void buffer_expect(struct buffer *buffer, size_t offset, const void *data, size_t bytes);
/* Changes both. */
void buffer_write(struct buffer *buffer, size_t offset, const void *data, size_t bytes);
/* Takes whatever this range now holds as right. */
void buffer_accept(struct buffer *buffer, size_t offset, size_t bytes);
/* Fails unless memory and guards equal the image. */
void buffer_check(const struct buffer *buffer, const char *name);

ucc_coll_buffer_info_t buffer_info(const struct buffer *buffer, size_t count, ucc_datatype_t type);

#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

enum { GUARD = 128, CACHE_LINE = 64, FILLER = 0xEE };

static void fill(const struct buffer *buffer, ptrdiff_t offset, size_t bytes)
{
    memory_fill(buffer->kind, buffer->at + offset, FILLER, bytes);
}

struct buffer *buffer_new(size_t bytes, size_t skew, unsigned options)
{
    size_t align = options & BUFFER_PROTECTABLE ? (size_t)getpagesize() : CACHE_LINE;
    size_t whole = align + GUARD + skew + bytes + GUARD + align;
    struct buffer *buffer = allocate(1, sizeof *buffer);
    buffer->kind = memory_next();
    buffer->allocation = memory_allocate(buffer->kind, whole);
    buffer->at = buffer->allocation + (-(uintptr_t)buffer->allocation & (align - 1)) + GUARD + skew;
    buffer->bytes = bytes;
    buffer->type = memory_type(buffer->kind);
    fill(buffer, -GUARD, GUARD);
    fill(buffer, bytes, GUARD);
    if (options & BUFFER_SPARSE) {
        if (buffer->kind != HOST_MEMORY)
            memory_fill(buffer->kind, buffer->at, 0, bytes);
    } else {
        buffer->image = allocate(1, bytes);
        buffer_clear(buffer);
    }
    return buffer;
}

static void set_read_only(struct buffer *buffer, bool read_only)
{
    if (buffer->read_only == read_only || buffer->kind != HOST_MEMORY)
        return;
    char *page = buffer->at - (uintptr_t)buffer->at % getpagesize();
    int access = read_only ? PROT_READ : PROT_READ | PROT_WRITE;
    CHECK(mprotect(page, buffer->at + buffer->bytes - page, access) == 0);
    buffer->read_only = read_only;
}

void buffer_protect(struct buffer *buffer)
{
    set_read_only(buffer, true);
}

void buffer_free(struct buffer *buffer)
{
    set_read_only(buffer, false);
    /* A peer that still reads from here will get a wrong answer. */
    if (buffer->image)
        fill(buffer, 0, buffer->bytes);
    memory_free(buffer->kind, buffer->allocation);
    free(buffer->image);
    free(buffer);
}

void buffer_clear(struct buffer *buffer)
{
    set_read_only(buffer, false);
    fill(buffer, 0, buffer->bytes);
    memset(buffer->image, FILLER, buffer->bytes);
}

void buffer_read(const struct buffer *buffer, size_t offset, void *data, size_t bytes)
{
    CHECK(offset + bytes <= buffer->bytes);
    memory_copy(buffer->kind, data, buffer->at + offset, bytes);
}

void buffer_store(struct buffer *buffer, size_t offset, const void *data, size_t bytes)
{
    CHECK(offset + bytes <= buffer->bytes);
    memory_copy(buffer->kind, buffer->at + offset, data, bytes);
}

void buffer_expect(struct buffer *buffer, size_t offset, const void *data, size_t bytes)
{
    CHECK(offset + bytes <= buffer->bytes);
    memcpy(buffer->image + offset, data, bytes);
}

void buffer_write(struct buffer *buffer, size_t offset, const void *data, size_t bytes)
{
    buffer_store(buffer, offset, data, bytes);
    buffer_expect(buffer, offset, data, bytes);
}

void buffer_accept(struct buffer *buffer, size_t offset, size_t bytes)
{
    buffer_read(buffer, offset, buffer->image + offset, bytes);
}

static void compare(const struct buffer *buffer, const char *name, ptrdiff_t offset,
                    const char *wanted, size_t bytes)
{
    char got[16 * KiB];
    for (size_t at = 0; at < bytes; at += sizeof got) {
        size_t part = bytes - at < sizeof got ? bytes - at : sizeof got;
        memory_copy(buffer->kind, got, buffer->at + offset + at, part);
        if (memcmp(got, wanted + at, part) == 0)
            continue;
        size_t i = 0;
        while (got[i] == wanted[at + i])
            i++;
        FAIL("byte %td of %s (%zu bytes) is %02hhx, not %02hhx; %02x is the filler",
             offset + (ptrdiff_t)(at + i), name, buffer->bytes, got[i], wanted[at + i], FILLER);
    }
}

void buffer_check(const struct buffer *buffer, const char *name)
{
    char guard[GUARD];
    memset(guard, FILLER, GUARD);
    compare(buffer, name, -GUARD, guard, GUARD);
    compare(buffer, name, buffer->bytes, guard, GUARD);
    if (buffer->image)
        compare(buffer, name, 0, buffer->image, buffer->bytes);
}

ucc_coll_buffer_info_t buffer_info(const struct buffer *buffer, size_t count, ucc_datatype_t type)
{
    return (ucc_coll_buffer_info_t){buffer->at, count, type, buffer->type};
}

#include "buffer.h"

#include <sys/param.h>

enum { GUARD = 64 };

/* Draws a type for `count` blocks from `first` on, and places them. Displacements count extents. */
static void draw_blocks(struct buffer *buffer, dice_t *dice, struct style style, int first, int count,
                        long granule, long *counts, long *displacements)
{
    const struct shape *shape = &buffer->shape;
    long units = style.is_predefined || one_in(dice, 3) ? 1
                 : granule > 0                          ? draw_divisor(dice, granule)
                                                        : below(dice, 3);
    bool is_scattered = shape->layout == VARIED && !one_in(dice, 3);
    long start = is_scattered ? between(dice, -9, 3) : 0, end = start;
    int order[MAX_RANKS];
    shuffle(dice, order, count);
    for (int i = 0; i < count; i++) {
        int block = first + (is_scattered ? order[i] : i);
        counts[block] = units ? shape->lengths[block] / units : 3 * style.counts_empty_types;
        displacements[block] = end;
        end += counts[block] + (is_scattered ? below(dice, 3) : 0);
    }
    struct type *type = &buffer->own_types[buffer->type_count++];
    *type = style.is_predefined ? predefined_type(shape->unit.elements[0])
                                : draw_type(dice, &shape->unit, units, end - start);
    for (int block = first; block < first + count; block++)
        buffer->blocks[block] = (struct block){type, displacements[block] * type->extent};
}

/* The bytes that a block's data span, from its start on. */
static void span(const struct block *block, long count, MPI_Aint *low, MPI_Aint *high)
{
    *low = count ? block->type->low : 0;
    *high = count ? (count - 1) * block->type->extent + block->type->high : 0;
}

/* Gives each block a type of its own. Displacements count bytes. */
static void draw_typed_blocks(struct buffer *buffer, dice_t *dice, struct style style, long *counts,
                              long *displacements)
{
    int order[MAX_RANKS];
    MPI_Aint end = 8 * between(dice, -9, 3), low, high;
    shuffle(dice, order, buffer->shape.blocks);
    for (int i = 0; i < buffer->shape.blocks; i++) {
        int block = order[i];
        draw_blocks(buffer, dice, style, block, 1, buffer->shape.lengths[block], counts, displacements);
        span(&buffer->blocks[block], counts[block], &low, &high);
        buffer->blocks[block].start = displacements[block] = end - low;
        end += high - low + 4 * below(dice, 3);
    }
}

static void allocate_images(struct buffer *buffer, dice_t *dice, const long *counts)
{
    MPI_Aint first = 0, end = 0, low, high;
    for (int i = 0; i < buffer->shape.blocks; i++) {
        span(&buffer->blocks[i], counts[i], &low, &high);
        first = MIN(first, buffer->blocks[i].start + low);
        end = MAX(end, buffer->blocks[i].start + high);
    }
    buffer->origin = roundup(GUARD - first, 16) + 16 * below(dice, 4);
    buffer->bytes = roundup(buffer->origin + end + GUARD, 8);
    buffer->memory = memory_allocate(buffer->kind, buffer->bytes);
    buffer->before = allocate(1, buffer->bytes);
    buffer->after = allocate(1, buffer->bytes);
    buffer->is_undefined = allocate(1, buffer->bytes);
    for (MPI_Aint i = 0; i < buffer->bytes / 8; i++)
        ((uint64_t *)buffer->before)[i] = ((uint64_t *)buffer->after)[i] = mix(*dice, i);
}

static void *array_of(const long *numbers, int count, bool is_large)
{
    _Static_assert(sizeof(MPI_Count) == sizeof(long) && sizeof(MPI_Aint) == sizeof(long), "LP64");
    int *array = allocate(count, is_large ? sizeof(long) : sizeof(int));
    if (is_large)
        return memcpy(array, numbers, count * sizeof(long));
    for (int i = 0; i < count; i++)
        array[i] = numbers[i];
    return array;
}

void draw_buffer(struct buffer *buffer, dice_t *dice, const struct shape *shape, struct style style)
{
    long counts[MAX_RANKS], displacements[MAX_RANKS];
    *buffer = (struct buffer){.shape = *shape, .kind = style.memory};
    if (shape->layout == TYPED)
        draw_typed_blocks(buffer, dice, style, counts, displacements);
    else
        draw_blocks(buffer, dice, style, 0, shape->blocks, shape->granule, counts, displacements);
    allocate_images(buffer, dice, counts);

    for (struct type *type = buffer->own_types; type < buffer->own_types + buffer->type_count; type++) {
        if (style.from_bottom)
            make_absolute(type, buffer->memory + buffer->origin);
        if (type->is_derived)
            MPI_Type_commit(&type->handle);
    }
    buffer->address = style.from_bottom ? MPI_BOTTOM : buffer->memory + buffer->origin;
    buffer->counts = array_of(counts, shape->blocks, style.is_large);
    buffer->displacements = array_of(displacements, shape->blocks, style.is_large);
    buffer->types = allocate(shape->blocks, sizeof(MPI_Datatype));
    for (int i = 0; i < shape->blocks; i++)
        buffer->types[i] = buffer->blocks[i].type->handle;
    buffer->count = counts[0];
    buffer->type = buffer->types[0];
}

void draw_garbage(struct buffer *buffer, dice_t *dice)
{
    void *nowhere = one_in(dice, 2) ? NULL : (void *)0xbad0;
    *buffer = (struct buffer){nowhere, nowhere, nowhere, between(dice, -1, 1) * 1000000,
                              one_in(dice, 2) ? MPI_DATATYPE_NULL : MPI_DOUBLE, nowhere};
}

void load(struct buffer *buffer)
{
    if (buffer->memory)
        memory_copy(buffer->kind, buffer->memory, buffer->before, buffer->bytes);
}

void free_types(struct buffer *buffer)
{
    for (int i = 0; i < buffer->type_count; i++)
        free_handle(&buffer->own_types[i]);
}

uint64_t check_and_free(struct buffer *buffer, const char *name)
{
    if (!buffer->memory)
        return 0;
    uint64_t hash = 0;
    char *found = allocate(1, buffer->bytes);
    memory_copy(buffer->kind, found, buffer->memory, buffer->bytes);
    for (MPI_Aint i = 0; i < buffer->bytes; i++) {
        if (buffer->is_undefined[i])
            found[i] = 0;
        else if (found[i] != buffer->after[i])
            FAIL("byte %ld of the %s buffer is %02hhx and not %02hhx; it was %02hhx",
                 (long)(i - buffer->origin), name, found[i], buffer->after[i], buffer->before[i]);
    }
    for (MPI_Aint i = 0; i < buffer->bytes / 8; i++)
        hash = mix(hash, ((uint64_t *)found)[i]);

    free_types(buffer);
    for (int i = 0; i < buffer->type_count; i++)
        free(buffer->own_types[i].offsets);
    memory_free(buffer->kind, buffer->memory);
    void *owned[] = {found,          buffer->before,        buffer->after, buffer->is_undefined,
                     buffer->counts, buffer->displacements, buffer->types};
    EACH(memory, owned)
        free(*memory);
    return hash;
}

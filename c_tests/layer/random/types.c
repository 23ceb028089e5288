#include "types.h"

#include <sys/param.h>

/* Irregular constructors get at most so many blocks. */
enum { MAX_BLOCKS = 600 };

/* Calls a constructor, or now and then its large-count form. */
#if MPI_VERSION >= 4
#define EITHER(plain, large) (one_in(dice, 4) ? (large) : (plain))
#else
#define EITHER(plain, large) ((void)dice, (plain))
#endif
#define CONSTRUCT(name, ...) EITHER(MPI_Type_##name(__VA_ARGS__), MPI_Type_##name##_c(__VA_ARGS__))

struct unit draw_unit(dice_t *dice, bool is_unguarded)
{
    /* Open MPI 5 packs a complex number wrongly if its stride is no multiple of its size. */
    MPI_Datatype complex = IS_OPEN_MPI_5 && !is_unguarded ? MPI_INT : MPI_C_DOUBLE_COMPLEX;
    const MPI_Datatype choices[] = {MPI_BYTE,   MPI_CHAR,        MPI_SHORT, MPI_INT,
                                    MPI_FLOAT,  MPI_UINT64_T,    complex,   MPI_SHORT_INT,
                                    MPI_DOUBLE, MPI_LONG_DOUBLE, MPI_2INT,  MPI_DOUBLE_INT};
    struct unit unit = {one_in(dice, 4) ? between(dice, 2, 3) : 1};
    for (int i = 0; i < unit.length; i++) {
        unit.elements[i] = element_of(choices[below(dice, LENGTH(choices))]);
        unit.bytes += unit.elements[i]->first.size + unit.elements[i]->second.size;
    }
    return unit;
}

long draw_divisor(dice_t *dice, long number)
{
    long divisor = 1;
    for (int prime = 2; prime <= 7; prime++)
        for (; number % prime == 0; number /= prime)
            divisor *= one_in(dice, 2) ? prime : 1;
    return one_in(dice, 3) ? divisor * number : divisor;
}

void shuffle(dice_t *dice, int *order, int count)
{
    for (int i = 0; i < count; i++) {
        int other = below(dice, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

struct type predefined_type(const struct element *element)
{
    struct type type = {element->handle, .units = 1, .entries = 1, allocate(1, sizeof(MPI_Aint))};
    const struct field *last = element->second.size ? &element->second : &element->first;
    type.high = last->offset + last->size;
    MPI_Type_get_extent(type.handle, &(MPI_Aint){0}, &type.extent);
    return type;
}

void free_handle(struct type *type)
{
    if (type->is_derived)
        MPI_Type_free(&type->handle);
    type->is_derived = false;
}

static void discard(struct type *type)
{
    free_handle(type);
    free(type->offsets);
}

static struct type with_room(long units, long entries)
{
    return (struct type){.is_derived = true, units, .offsets = allocate(entries, sizeof(MPI_Aint))};
}

/* Appends `count` copies of `part` to the type map, one extent apart from `start` on. */
static void append(struct type *type, const struct type *part, MPI_Aint start, long count)
{
    for (; count > 0 && part->entries > 0; count--, start += part->extent) {
        bool is_first = type->entries == 0;
        type->low = is_first ? start + part->low : MIN(type->low, start + part->low);
        type->high = is_first ? start + part->high : MAX(type->high, start + part->high);
        for (long i = 0; i < part->entries; i++)
            type->offsets[type->entries++] = start + part->offsets[i];
    }
}

static void replace_handle(struct type *type, MPI_Datatype handle)
{
    free_handle(type);
    type->handle = handle;
    type->is_derived = true;
}

static void resize(struct type *type, MPI_Aint lower_bound, MPI_Aint extent)
{
    MPI_Datatype resized;
    MPI_Type_create_resized(type->handle, lower_bound, extent, &resized);
    replace_handle(type, resized);
    type->extent = extent;
}

/* How much a constructor pads is the MPI's choice, so it is asked. */
static struct type finish(struct type type)
{
    MPI_Type_get_extent(type.handle, &(MPI_Aint){0}, &type.extent);
    if (type.extent < type.high - type.low)
        resize(&type, type.low, type.high - type.low);
    return type;
}

static struct type empty_type(dice_t *dice)
{
    struct type type = with_room(0, 0);
    if (one_in(dice, 2))
        MPI_Type_contiguous(0, MPI_INT, &type.handle);
    else
        MPI_Type_vector(3, 0, 2, MPI_DOUBLE, &type.handle);
    return finish(type);
}

/* A struct of the parts, which lie in memory in any order. */
static struct type structure(dice_t *dice, long units, struct type *parts, int count)
{
    int order[4], ones[] = {1, 1, 1, 1};
    MPI_Aint starts[4], end = one_in(dice, 2) ? 0 : 8 * between(dice, -5, 5);
    MPI_Datatype handles[4];
    long entries = 0;
    bool is_dense = one_in(dice, 2);
    shuffle(dice, order, count);
    for (int i = 0; i < count; i++) {
        struct type *part = &parts[order[i]];
        starts[order[i]] = end - part->low;
        end += part->high - part->low + (is_dense ? 0 : below(dice, 9));
        handles[order[i]] = part->handle;
        entries += part->entries;
    }
    struct type type = with_room(units, entries);
    MPI_Type_create_struct(count, ones, starts, handles, &type.handle);
    for (int i = 0; i < count; i++) {
        append(&type, &parts[i], starts[i], 1);
        discard(&parts[i]);
    }
    return finish(type);
}

/* The constructors below make `type` of `copies` of `part`. */
typedef void constructor_t(dice_t *dice, struct type *type, const struct type *part, long copies);

static void contiguous(dice_t *dice, struct type *type, const struct type *part, long copies)
{
    CONSTRUCT(contiguous, copies, part->handle, &type->handle);
    append(type, part, 0, copies);
}

static void vector(dice_t *dice, struct type *type, const struct type *part, long copies)
{
    long length = draw_divisor(dice, copies), blocks = copies / length;
    /* Open MPI takes a stride of -1 byte for none, also in the bounds that it reports. */
    long sign = one_in(dice, 4) && length * part->extent > 1 ? -1 : 1, stride = sign * (length + below(dice, 2));
    MPI_Aint bytes = stride * part->extent;
    if (one_in(dice, 2)) {
        CONSTRUCT(vector, blocks, length, stride, part->handle, &type->handle);
    } else {
        bytes += sign * below(dice, 9);
        CONSTRUCT(create_hvector, blocks, length, bytes, part->handle, &type->handle);
    }
    for (long block = 0; block < blocks; block++)
        append(type, part, block * bytes, length);
}

static void indexed(dice_t *dice, struct type *type, const struct type *part, long copies)
{
    long length = draw_divisor(dice, copies);
    length = copies / length > MAX_BLOCKS ? copies : length;
    int blocks = copies / length, order[MAX_BLOCKS], lengths[MAX_BLOCKS], starts[MAX_BLOCKS];
    MPI_Aint bytes[MAX_BLOCKS];
    __attribute__((unused)) MPI_Count large_lengths[MAX_BLOCKS];
    bool is_even = one_in(dice, 2), in_bytes = one_in(dice, 2), is_dense = one_in(dice, 2);
    for (int i = 0; i < blocks; i++) {
        long moved = is_even || i == 0 ? 0 : below(dice, length + 1);
        lengths[i] = length - moved;
        lengths[i ? i - 1 : 0] += moved;
    }
    shuffle(dice, order, blocks);
    for (int i = 0, end = between(dice, -3, 1); i < blocks; i++) {
        starts[order[i]] = end;
        large_lengths[i] = lengths[i];
        bytes[order[i]] = end * part->extent + (in_bytes && !is_dense ? i : 0);
        end += lengths[order[i]] + (!is_dense && one_in(dice, 2));
    }
    if (is_even && in_bytes)
        MPI_Type_create_hindexed_block(blocks, length, bytes, part->handle, &type->handle);
    else if (is_even)
        MPI_Type_create_indexed_block(blocks, length, starts, part->handle, &type->handle);
    else if (in_bytes)
        EITHER(MPI_Type_create_hindexed(blocks, lengths, bytes, part->handle, &type->handle),
               MPI_Type_create_hindexed_c(blocks, large_lengths, (MPI_Count *)bytes, part->handle,
                                          &type->handle));
    else
        MPI_Type_indexed(blocks, lengths, starts, part->handle, &type->handle);
    for (int i = 0; i < blocks; i++)
        append(type, part, bytes[i], lengths[i]);
}

static int order_of(bool is_fortran)
{
    return is_fortran ? MPI_ORDER_FORTRAN : MPI_ORDER_C;
}

static void subarray(dice_t *dice, struct type *type, const struct type *part, long copies)
{
    /* The slowest dimension comes first here, and last in Fortran's order. */
    int inner[3] = {draw_divisor(dice, copies)}, outer[3], first[3];
    inner[1] = draw_divisor(dice, copies / inner[0]);
    inner[2] = copies / inner[0] / inner[1];
    int sizes[3], subsizes[3], starts[3], is_fortran = one_in(dice, 2);
    for (int i = 0; i < 3; i++) {
        int spare = one_in(dice, inner[i] > 1 ? 2 : 6), place = is_fortran ? 2 - i : i;
        subsizes[place] = inner[i];
        sizes[place] = outer[i] = inner[i] + spare;
        starts[place] = first[i] = below(dice, spare + 1);
    }
#define WIDE(array) (MPI_Count[]){array[0], array[1], array[2]}
    int order = order_of(is_fortran);
    EITHER(MPI_Type_create_subarray(3, sizes, subsizes, starts, order, part->handle, &type->handle),
           MPI_Type_create_subarray_c(3, WIDE(sizes), WIDE(subsizes), WIDE(starts), order, part->handle,
                                      &type->handle));
    for (long i = first[0]; i < first[0] + inner[0]; i++)
        for (long j = first[1]; j < first[1] + inner[1]; j++)
            append(type, part, ((i * outer[1] + j) * outer[2] + first[2]) * part->extent, inner[2]);
}

/* An axis of an array that is dealt out in blocks, and one process's place along it. */
struct axis {
    int distribution, argument, block, processes, place, size;
};

/* The index of the nth entry that the process gets. */
static long dealt(struct axis axis, long nth)
{
    return (nth / axis.block * axis.processes + axis.place) * axis.block + nth % axis.block;
}

static struct axis draw_axis(dice_t *dice, int share)
{
    if (one_in(dice, 4))
        return (struct axis){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_DFLT_DARG, share, 1, 0, share};
    bool is_cyclic = one_in(dice, 2);
    struct axis axis = {is_cyclic ? MPI_DISTRIBUTE_CYCLIC : MPI_DISTRIBUTE_BLOCK};
    axis.block = is_cyclic ? between(dice, 1, 3) : share;
    axis.argument = (!is_cyclic || axis.block == 1) && one_in(dice, 2) ? MPI_DISTRIBUTE_DFLT_DARG : axis.block;
    axis.processes = between(dice, 1, 2);
    axis.place = below(dice, axis.processes);
    axis.size = is_cyclic ? between(dice, dealt(axis, share - 1) + 1, dealt(axis, share))
                          : share * axis.processes;
    return axis;
}

static void darray(dice_t *dice, struct type *type, const struct type *part, long copies)
{
    int rows = draw_divisor(dice, copies), is_fortran = one_in(dice, 2);
    struct axis slow = draw_axis(dice, rows), fast = draw_axis(dice, copies / rows);
    struct axis a = is_fortran ? fast : slow, b = is_fortran ? slow : fast;
#define DARRAY(suffix, Size) \
    MPI_Type_create_darray##suffix(a.processes * b.processes, a.place * b.processes + b.place, 2, \
        (Size[]){a.size, b.size}, (int[]){a.distribution, b.distribution}, \
        (int[]){a.argument, b.argument}, (int[]){a.processes, b.processes}, order_of(is_fortran), \
        part->handle, &type->handle)
    EITHER(DARRAY(, int), DARRAY(_c, MPI_Count));
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < copies / rows; j++)
            append(type, part, (dealt(slow, i) * fast.size + dealt(fast, j)) * part->extent, 1);
}

static struct type nested(dice_t *dice, const struct unit *unit, long units, int depth);

static struct type one_unit(dice_t *dice, const struct unit *unit)
{
    struct type parts[LENGTH(unit->elements)];
    for (int i = 0; i < unit->length; i++)
        parts[i] = predefined_type(unit->elements[i]);
    return unit->length == 1 ? parts[0] : structure(dice, 1, parts, unit->length);
}

static struct type two_parts(dice_t *dice, const struct unit *unit, long units, int depth)
{
    long first = between(dice, 1, units - 1);
    struct type parts[3] = {nested(dice, unit, first, depth)};
    parts[1] = nested(dice, unit, units - first, depth);
    bool with_empty = one_in(dice, 4);
    if (with_empty)
        parts[2] = empty_type(dice);
    return structure(dice, units, parts, 2 + with_empty);
}

static struct type repeated(dice_t *dice, const struct unit *unit, long units, int depth)
{
    static constructor_t *const constructors[] = {contiguous, vector,   vector, indexed,
                                                  indexed,    subarray, darray};
    long copies = depth == 0 ? units : draw_divisor(dice, units);
    struct type part = nested(dice, unit, units / copies, depth);
    struct type type = with_room(units, copies * part.entries);
    constructors[below(dice, LENGTH(constructors))](dice, &type, &part, copies);
    discard(&part);
    return finish(type);
}

/* Its extent is at least the span of its data, so that copies of it never overlap. */
static struct type nested(dice_t *dice, const struct unit *unit, long units, int depth)
{
    bool has_two_parts = units > 1 && depth > 1 && one_in(dice, 4);
    struct type type = depth == 0 ? one_unit(dice, unit)
                                  : (has_two_parts ? two_parts : repeated)(dice, unit, units, depth - 1);
    if (one_in(dice, 8)) {
        MPI_Aint lower_bound = type.low + between(dice, -16, 4);
        resize(&type, lower_bound, type.high - type.low + 4 * below(dice, 3));
    } else if (one_in(dice, 12)) {
        MPI_Datatype copy;
        MPI_Type_dup(type.handle, &copy);
        replace_handle(&type, copy);
    }
    return type;
}

/* A column of a matrix, whose copies interleave. */
static struct type column(dice_t *dice, const struct unit *unit, long rows, long columns)
{
    struct type part = one_unit(dice, unit), type = with_room(rows, rows * part.entries);
    MPI_Type_vector(rows, 1, columns, part.handle, &type.handle);
    for (long row = 0; row < rows; row++)
        append(&type, &part, row * columns * part.extent, 1);
    resize(&type, 0, part.extent);
    discard(&part);
    return type;
}

struct type draw_type(dice_t *dice, const struct unit *unit, long units, long copies)
{
    if (units == 0)
        return empty_type(dice);
    if (copies > 1 && one_in(dice, 8))
        return column(dice, unit, units, copies);
    return nested(dice, unit, units, units == 1 && !one_in(dice, 4) ? 0 : between(dice, 1, 3));
}

void make_absolute(struct type *type, const void *origin)
{
    MPI_Aint address, lower_bound;
    MPI_Datatype moved;
    MPI_Get_address(origin, &address);
    MPI_Type_get_extent(type->handle, &lower_bound, &type->extent);
    MPI_Type_create_struct(1, (int[]){1}, &address, &type->handle, &moved);
    replace_handle(type, moved);
    resize(type, address + lower_bound, type->extent);
}

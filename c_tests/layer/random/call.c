#include "call.h"

#include "faults.h"

bool is_bold, uses_device;

/* Whose side has a block for each peer is the root's, if there is one. */
static const struct traits {
    const char *name;
    bool is_rooted, sends_to_each, receives_from_each;
    enum layout layout;
} traits[] = {
    {"barrier"},
    {"bcast", true},
    {"gather", true, false, true},
    {"gatherv", true, false, true, VARIED},
    {"scatter", true, true, false},
    {"scatterv", true, true, false, VARIED},
    {"allgather", false, false, true},
    {"allgatherv", false, false, true, VARIED},
    {"alltoall", false, true, true},
    {"alltoallv", false, true, true, VARIED},
    {"alltoallw", false, true, true, TYPED},
    {"reduce", true},
    {"allreduce"},
    {"reduce_scatter", .layout = VARIED},
    {"reduce_scatter_block"},
    {"scan"},
    {"exscan"},
};

/* A process's name among both sides of a communicator. */
static int id(int side, int rank)
{
    return side * MAX_RANKS + rank;
}

static int self(const struct call *call)
{
    return id(call->comm.side, call->comm.rank);
}

static int peer(const struct call *call, int rank)
{
    return id(call->comm.side ^ call->comm.is_inter, rank);
}

/* Whether this process exchanges data with the root. The rest of the root's side does not. */
static bool faces_root(const struct call *call)
{
    return call->root / MAX_RANKS == peer(call, 0) / MAX_RANKS;
}

/* The layer serves a lone rank only if CUDA is loaded. */
static bool may_be_served(const struct call *call)
{
    return !call->comm.is_inter && !call->has_user_op && (call->is_blocking || has_progress_hook()) &&
           (call->comm.size > 1 || uses_device);
}

static bool must_be_served(const struct call *call)
{
    return may_be_served(call) && call->comm.size > 1;
}

bool is_unguarded(const struct call *call)
{
    return is_bold && must_be_served(call);
}

/* Tells one message of a call from another. */
static uint64_t message(const struct call *call, int from, int to)
{
    return mix(mix(call->key, from), traits[call->collective].sends_to_each ? to : 0);
}

static long length_of(const struct call *call, int from, int to)
{
    if (traits[call->collective].layout == EQUAL)
        return call->length;
    /* In place, what goes to a peer is as long as what comes from it. */
    bool swaps = call->in_place && call->collective >= ALLTOALL && from > to;
    dice_t dice = swaps ? message(call, to, from) : message(call, from, to);
    return one_in(&dice, 5) ? 0 : call->granule * below(&dice, call->length / call->granule + 1);
}

static struct style draw_style(const struct call *call, dice_t *dice)
{
    bool on_device = uses_device && may_be_served(call) && !one_in(dice, 3);
    return (struct style){
        on_device ? DEVICE : one_in(dice, 4) ? FROM_MPI : HEAP,
        .is_predefined = call->has_predefined_types,
        .is_large = call->is_large,
        /* Every MPI here hangs if one rank has such a count, and another has zero. */
        .counts_empty_types = is_unguarded(call),
    };
}

enum { BEFORE = 1, AFTER = 2 };

static void put(struct buffer *buffer, int when, MPI_Aint offset, const struct element *element,
                struct value value)
{
    if (when & BEFORE)
        store(element, value, buffer->before + offset);
    if (when & AFTER)
        store(element, value, buffer->after + offset);
    mark_padding(element, buffer->is_undefined + offset);
}

static void put_message(struct buffer *buffer, int when, int block, uint64_t message)
{
    const struct unit *unit = &buffer->shape.unit;
    for (long i = 0; i < buffer->shape.lengths[block] * unit->length; i++) {
        const struct element *element = unit->elements[i % unit->length];
        struct value value = operand(element, MAX, mix(message, i));
        value.second = i;
        put(buffer, when, offset_of(buffer, block, i), element, value);
    }
}

/* Draws the buffer for the messages to or from each peer, or else `only`. */
static void draw_messages(struct call *call, dice_t *dice, bool sends, int only, bool from_bottom)
{
    const struct traits *its = &traits[call->collective];
    struct buffer *buffer = sends ? &call->send : &call->receive;
    bool each = sends ? its->sends_to_each : its->receives_from_each;
    struct shape shape = {call->unit, each ? its->layout : EQUAL, each ? call->comm.peers : 1};
    uint64_t messages[MAX_RANKS];
    for (int i = 0; i < shape.blocks; i++) {
        int other = each ? peer(call, i) : only;
        int from = sends ? self(call) : other, to = sends ? other : self(call);
        shape.lengths[i] = length_of(call, from, to);
        messages[i] = message(call, from, to);
    }
    shape.granule = shape.layout == EQUAL ? shape.lengths[0] : call->granule;
    struct style style = draw_style(call, dice);
    style.from_bottom = from_bottom && !style.is_predefined;
    draw_buffer(buffer, dice, &shape, style);
    for (int i = 0; i < shape.blocks; i++)
        put_message(buffer, sends ? BEFORE | AFTER : AFTER, i, messages[i]);
}

static void prepare_movement(struct call *call, dice_t *dice)
{
    const struct traits *its = &traits[call->collective];
    bool is_root = call->root == self(call), sends = true, receives = true;
    if (call->collective == BCAST) {
        sends = is_root;
        receives = faces_root(call) && !is_root;
    } else if (its->is_rooted) {
        sends = its->sends_to_each ? is_root : faces_root(call);
        receives = its->sends_to_each ? faces_root(call) : is_root;
    }
    bool in_place = call->in_place && sends && receives;
    /* MPICH takes two buffers at MPI_BOTTOM for the same one. */
    int at_bottom = below(dice, 10);
    if (sends && !(in_place && its->receives_from_each))
        draw_messages(call, dice, true, call->root, at_bottom == 0);
    if (receives && !(in_place && !its->receives_from_each))
        draw_messages(call, dice, false, call->root, at_bottom == 1);
    if (!in_place)
        return;
    (its->receives_from_each ? &call->send : &call->receive)->address = MPI_IN_PLACE;
    for (int i = 0; its->receives_from_each && i < call->comm.size; i++)
        if (its->sends_to_each || i == call->comm.rank)
            put_message(&call->receive, BEFORE, i, message(call, self(call), i));
}

/* The user's operation composes maps x -> ax + b, which does not commute. */
static uint64_t compose(uint64_t first, uint64_t second)
{
    uint32_t a = first >> 32, b = first, c = second >> 32, d = second;
    return (uint64_t)(a * c) << 32 | (a * d + b);
}

static void compose_all(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_UINT64_T);
    for (int i = 0; i < *count; i++)
        ((uint64_t *)in_out)[i] = compose(((uint64_t *)in)[i], ((uint64_t *)in_out)[i]);
}

static struct value input(const struct call *call, int process, long index)
{
    return operand(call->unit.elements[0], call->operation, mix(message(call, process, 0), index));
}

/* The reduction over the first `ranks` peers. */
static struct value reduced(const struct call *call, int ranks, long index)
{
    struct value result = input(call, peer(call, 0), index);
    for (int rank = 1; rank < ranks; rank++) {
        struct value next = input(call, peer(call, rank), index);
        result = call->has_user_op ? (struct value){compose(result.first, next.first)}
                                   : combine(call->operation, result, next);
    }
    return result;
}

static void draw_vector(struct call *call, dice_t *dice, struct buffer *buffer, long length)
{
    draw_buffer(buffer, dice, &(struct shape){call->unit, EQUAL, 1, 1, {length}}, draw_style(call, dice));
}

static void prepare_reduction(struct call *call, dice_t *dice)
{
    const struct element *element = call->unit.elements[0];
    enum collective collective = call->collective;
    int rank = call->comm.rank;
    long inputs = call->length, outputs = call->length, first = 0;
    if (collective == REDUCE_SCATTER || collective == REDUCE_SCATTER_BLOCK) {
        inputs = 0;
        for (int i = 0; i < call->comm.size; i++) {
            long share = length_of(call, i, i);
            if (call->is_large)
                call->shares.large[i] = share;
            else
                call->shares.ints[i] = share;
            first += i < rank ? share : 0;
            inputs += share;
        }
        outputs = length_of(call, rank, rank);
    }
    bool sends = collective != REDUCE || faces_root(call);
    bool receives = collective != REDUCE || call->root == self(call);
    bool in_place = call->in_place && receives;
    struct buffer *source = in_place ? &call->receive : &call->send, *result = &call->receive;

    if (sends)
        draw_vector(call, dice, source, inputs);
    for (long i = 0; sends && i < inputs; i++)
        put(source, BEFORE | AFTER, offset_of(source, 0, i), element, input(call, self(call), i));
    if (in_place)
        call->send.address = MPI_IN_PLACE;
    else if (receives)
        draw_vector(call, dice, result, outputs);
    if (!receives)
        return;

    int ranks = collective == SCAN ? rank + 1 : collective == EXSCAN ? rank : call->comm.peers;
    long defined = ranks ? outputs : 0;
    for (long i = 0; i < defined; i++)
        put(result, AFTER, offset_of(result, 0, i), element, reduced(call, ranks, first + i));
    for (long i = defined; i < result->shape.lengths[0]; i++)
        memset(result->is_undefined + offset_of(result, 0, i), 1, result->own_types->extent);
}

static void draw_operation(struct call *call, dice_t *dice)
{
    /* operations.c has all the others. */
    const MPI_Datatype choices[] = {MPI_INT8_T, MPI_SHORT,  MPI_INT,    MPI_INT64_T, MPI_BYTE,
                                    MPI_FLOAT,  MPI_DOUBLE, MPI_C_BOOL, MPI_2INT,    MPI_DOUBLE_INT,
                                    MPI_LONG_DOUBLE, MPI_C_DOUBLE_COMPLEX};
    const struct element *element =
        element_of(call->has_user_op ? MPI_UINT64_T : choices[below(dice, LENGTH(choices))]);
    call->unit = (struct unit){1, element->first.size + element->second.size, {element}};
    do
        call->operation = call->has_user_op ? BXOR : below(dice, OPERATIONS);
    while (!allows(element, call->operation));
}

/* Mostly short, and now and then some MiB. */
static long draw_length(dice_t *dice, const struct unit *unit, long granule)
{
    if (one_in(dice, 12))
        return 0;
    int bits = one_in(dice, 40)  ? between(dice, 18, 21)
               : one_in(dice, 4) ? between(dice, 11, 17)
                                 : between(dice, 0, 10);
    return granule * (1 + between(dice, 1l << bits >> 1, 1l << bits) / unit->bytes / granule);
}

static void write_text(struct call *call, const char *step)
{
    FILE *text = fmemopen(call->text, sizeof call->text, "w");
    fprintf(text, "%s: %s%s%s%s of %ld x", step, call->is_blocking ? "" : "i", traits[call->collective].name,
            call->is_large ? "_c" : "", call->in_place ? " in place" : "", call->length);
    for (int i = 0; i < call->unit.length; i++)
        fprintf(text, " %s", call->unit.elements[i]->name);
    if (call->collective >= REDUCE)
        fprintf(text, " with %s", call->has_user_op ? "the user's" : operations[call->operation].name);
    fprintf(text, ", root %d, as %d of %d by %s", call->root, call->comm.rank, call->comm.size,
            call->comm.origin);
    fclose(text);
}

static void draw_kind(struct call *call, dice_t *dice)
{
    const struct comm *comm = &call->comm;
    call->collective = below(dice, comm->is_inter ? ALLREDUCE + 1 : COLLECTIVES);
    call->in_place = one_in(dice, 3) && !comm->is_inter;
    call->has_user_op = one_in(dice, 8) && call->collective >= REDUCE;
    int root_side = comm->is_inter && one_in(dice, 2);
    call->root = id(root_side, below(dice, root_side == comm->side ? comm->size : comm->peers));
    if (call->collective >= REDUCE)
        draw_operation(call, dice);
    else
        call->unit = draw_unit(dice, is_unguarded(call));
    call->has_predefined_types = call->collective >= REDUCE || (one_in(dice, 4) && call->unit.length == 1);
    call->granule = draw_divisor(dice, 24);
    call->length = draw_length(dice, &call->unit, call->granule);
    /* Each run of an irregular type takes a copy of its own on a device, and the emulator's are slow. */
    bool has_gaps = !call->has_predefined_types || call->unit.elements[0]->group == PAIR;
    if (uses_device && has_gaps)
        call->length %= call->granule * 400;
}

struct call *draw_call(dice_t *dice, const struct comm *comm, bool is_blocking, const char *step)
{
    struct call *call = allocate(1, sizeof *call);
    *call = (struct call){.comm = *comm, .is_blocking = is_blocking, .request = MPI_REQUEST_NULL};
    do
        draw_kind(call, dice);
    while (!is_unguarded(call) && mpi_gets_wrong(call));
    call->key = *dice;

    dice_t own = mix(*dice, world_rank);
    call->is_large = one_in(&own, 3) && MPI_VERSION >= 4;
    write_text(call, step);
    doing("%s", call->text);

    draw_garbage(&call->send, &own);
    draw_garbage(&call->receive, &own);
    /* The MPIs check the arguments of the ranks that stand beside an intercommunicator's root. */
    if (comm->is_inter) {
        call->send = (struct buffer){&call->send, .type = MPI_INT};
        call->receive = (struct buffer){&call->receive, .type = MPI_INT};
    }
    if (call->collective >= REDUCE)
        prepare_reduction(call, &own);
    else if (call->collective != BARRIER)
        prepare_movement(call, &own);
    load(&call->send);
    load(&call->receive);
    return call;
}

#define PLAIN(Name, name, suffix, ...) \
    (call->is_blocking ? MPI_##Name##suffix(__VA_ARGS__ call->comm.handle) \
                       : MPI_I##name##suffix(__VA_ARGS__ call->comm.handle, &call->request))
#if MPI_VERSION >= 4
#define CALL(Name, name, ...) \
    (call->is_large ? PLAIN(Name, name, _c, __VA_ARGS__, ) : PLAIN(Name, name, , __VA_ARGS__, ))
#else
#define CALL(Name, name, ...) PLAIN(Name, name, , __VA_ARGS__, )
#endif
#define ONE(buffer) (buffer)->address, (buffer)->count, (buffer)->type
#define MANY(buffer) (buffer)->address, (buffer)->counts, (buffer)->displacements

static int invoke(struct call *call, MPI_Op op)
{
    const struct buffer *send = &call->send, *receive = &call->receive;
    void *in = send->address, *out = receive->address, *shares = &call->shares;
    MPI_Datatype type = call->unit.elements[0]->handle;
    int count = call->length;
    bool is_root = call->root == self(call);
    int root = faces_root(call) ? call->root % MAX_RANKS : is_root ? MPI_ROOT : MPI_PROC_NULL;
    switch (call->collective) {
    case BARRIER: return PLAIN(Barrier, barrier, , );
    case BCAST: return CALL(Bcast, bcast, ONE(is_root ? send : receive), root);
    case GATHER: return CALL(Gather, gather, ONE(send), ONE(receive), root);
    case GATHERV: return CALL(Gatherv, gatherv, ONE(send), MANY(receive), receive->type, root);
    case SCATTER: return CALL(Scatter, scatter, ONE(send), ONE(receive), root);
    case SCATTERV: return CALL(Scatterv, scatterv, MANY(send), send->type, ONE(receive), root);
    case ALLGATHER: return CALL(Allgather, allgather, ONE(send), ONE(receive));
    case ALLGATHERV: return CALL(Allgatherv, allgatherv, ONE(send), MANY(receive), receive->type);
    case ALLTOALL: return CALL(Alltoall, alltoall, ONE(send), ONE(receive));
    case ALLTOALLV: return CALL(Alltoallv, alltoallv, MANY(send), send->type, MANY(receive), receive->type);
    case ALLTOALLW: return CALL(Alltoallw, alltoallw, MANY(send), send->types, MANY(receive), receive->types);
    case REDUCE: return CALL(Reduce, reduce, in, out, count, type, op, root);
    case ALLREDUCE: return CALL(Allreduce, allreduce, in, out, count, type, op);
    case REDUCE_SCATTER: return CALL(Reduce_scatter, reduce_scatter, in, out, shares, type, op);
    case REDUCE_SCATTER_BLOCK: return CALL(Reduce_scatter_block, reduce_scatter_block, in, out, count, type, op);
    case SCAN: return CALL(Scan, scan, in, out, count, type, op);
    default: return CALL(Exscan, exscan, in, out, count, type, op);
    }
}

void start(struct call *call)
{
    MPI_Op op = operations[call->operation].handle;
    if (call->has_user_op)
        MPI_Op_create(compose_all, false, &op);
    int status = invoke(call, op);
    if (status != MPI_SUCCESS) {
        char reason[MPI_MAX_ERROR_STRING];
        MPI_Error_string(status, reason, &(int){0});
        FAIL("%s", reason);
    }
    if (call->has_user_op)
        MPI_Op_free(&op);
    must_serve(must_be_served(call));
    may_serve(may_be_served(call) && !must_be_served(call));
}

uint64_t conclude(struct call *call)
{
    doing("%s", call->text);
    uint64_t hash = mix(check_and_free(&call->send, "send"), check_and_free(&call->receive, "receive"));
    free(call);
    return hash;
}

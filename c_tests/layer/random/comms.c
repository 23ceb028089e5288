#include "comms.h"

#include "types.h"

struct comm describe(MPI_Comm handle, const char *origin)
{
    struct comm comm = {handle, origin};
    if (handle == MPI_COMM_NULL)
        return comm;
    int is_inter;
    MPI_Comm_rank(handle, &comm.rank);
    MPI_Comm_size(handle, &comm.size);
    MPI_Comm_test_inter(handle, &is_inter);
    (is_inter ? MPI_Comm_remote_size : MPI_Comm_size)(handle, &comm.peers);
    comm.is_inter = is_inter;
    return comm;
}

/* Most of the parent's ranks, in any order. */
static MPI_Group draw_group(dice_t *dice, const struct comm *parent)
{
    int order[MAX_RANKS];
    MPI_Group all, some;
    shuffle(dice, order, parent->size);
    MPI_Comm_group(parent->handle, &all);
    MPI_Group_incl(all, parent->size - (parent->size > 1 && one_in(dice, 2)), order, &some);
    MPI_Group_free(&all);
    return some;
}

static MPI_Comm by_group(dice_t *dice, const struct comm *parent, bool members_only)
{
    int rank;
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Group group = draw_group(dice, parent);
    MPI_Group_rank(group, &rank);
    if (!members_only)
        MPI_Comm_create(parent->handle, group, &made);
    else if (rank != MPI_UNDEFINED)
        MPI_Comm_create_group(parent->handle, group, 7, &made);
    MPI_Group_free(&group);
    return made;
}

static MPI_Comm grid(const struct comm *parent, bool only_row)
{
    int sizes[2] = {0, 0};
    MPI_Comm whole, row;
    MPI_Dims_create(parent->size, 2, sizes);
    MPI_Cart_create(parent->handle, 2, sizes, (int[]){1, 0}, 0, &whole);
    if (!only_row)
        return whole;
    MPI_Cart_sub(whole, (int[]){1, 0}, &row);
    MPI_Comm_free(&whole);
    return row;
}

static struct comm two_sides(dice_t *dice, const struct comm *parent)
{
    int cut = between(dice, 1, parent->size - 1), side = parent->rank >= cut;
    MPI_Comm half, both;
    MPI_Comm_split(parent->handle, side, 0, &half);
    MPI_Intercomm_create(half, 0, parent->handle, side ? 0 : cut, 8, &both);
    MPI_Comm_free(&half);
    struct comm comm = describe(both, "intercomm_create");
    comm.side = side;
    return comm;
}

static struct comm from_two_sides(dice_t *dice, const struct comm *parent)
{
    MPI_Comm made;
    if (!one_in(dice, 4)) {
        MPI_Intercomm_merge(parent->handle, parent->side ^ one_in(dice, 2), &made);
        return describe(made, "intercomm_merge");
    }
    struct comm copy = *parent;
    MPI_Comm_dup(parent->handle, &copy.handle);
    return copy;
}

struct comm draw_comm(dice_t *dice, const struct comm *parent, const char *step)
{
    doing("%s: making or merging two groups", step);
    if (parent->is_inter)
        return from_two_sides(dice, parent);
    if (parent->size > 1 && one_in(dice, 6))
        return two_sides(dice, parent);

    enum { DUP, IDUP, SPLIT, SPLIT_TYPE, CREATE, CREATE_GROUP, GRAPH, CART, CART_SUB };
    static const char *const names[] = {"dup",          "idup",  "split",       "split_type", "create",
                                        "create_group", "graph", "cart_create", "cart_sub"};
    int way = below(dice, LENGTH(names));
    doing("%s: %s of %s", step, names[way], parent->origin);
    dice_t own = mix(*dice, parent->rank);
    int key = below(&own, 3), color = one_in(&own, 8) ? MPI_UNDEFINED : one_in(&own, 3);
    MPI_Comm made;
    MPI_Request request;
    switch (way) {
    case DUP:
        MPI_Comm_dup(parent->handle, &made);
        break;
    case IDUP:
        MPI_Comm_idup(parent->handle, &made, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        break;
    case SPLIT:
        MPI_Comm_split(parent->handle, color, key, &made);
        break;
    case SPLIT_TYPE:
        MPI_Comm_split_type(parent->handle, MPI_COMM_TYPE_SHARED, key, MPI_INFO_NULL, &made);
        break;
    case CREATE:
    case CREATE_GROUP:
        made = by_group(dice, parent, way == CREATE_GROUP);
        break;
    case GRAPH:
        MPI_Dist_graph_create_adjacent(parent->handle, 1, &parent->rank, (int[]){1}, 1, &parent->rank,
                                       (int[]){1}, MPI_INFO_NULL, false, &made);
        break;
    default:
        made = grid(parent, way == CART_SUB);
    }
    struct comm comm = describe(made, names[way]);
    comm.has_topology = way >= GRAPH || (way <= IDUP && parent->has_topology);
    return comm;
}

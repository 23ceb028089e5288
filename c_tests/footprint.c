/* A node with many ranks works, in little shared memory. */
#include "harness/harness.h"

static void collectives_work(void)
{
    EACH_COLLECTIVE(c)
        case_run(world, (struct test_case){c, 3, .root = 5 * c % world.size});
    case_run(world, (struct test_case){BCAST, 100001});
    case_run(world, (struct test_case){ALLREDUCE, 50001});
}

/* Every rank maps the node's whole segment, so its share is that size over the ranks. */
static void a_rank_needs_under_6_mib(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    char line[1024];
    size_t start, end, mapped = 0;
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "/memfd:ucc") && sscanf(line, "%zx-%zx", &start, &end) == 2)
            mapped += end - start;
    fclose(maps);
    if (world.rank == 0)
        printf("%zu KiB of shared memory per rank\n", mapped / world.size / KiB);
    CHECK(mapped > 0 && mapped / world.size < 6 * MiB);
}

int main(void)
{
    world_open();
    RUN(collectives_work);
    RUN(a_rank_needs_under_6_mib);
    return world_close();
}

/* The whole API, from a thread whose stack has as many KiB as the argument says. */
#include <pthread.h>

#include "harness/harness.h"

static void *use_the_library(void *unused)
{
    world_open();
    exercise(world);
    struct team mapped = team_open(world.context, params_by_map(map_of_all(), world.rank, 1));
    exercise(mapped);
    team_close(mapped);

    /* In a context without an OOB, it is a team that connects the ranks. */
    if (!against_libucc) {
        ucc_context_h local = context_open(world_lib, NULL, NULL);
        struct team founder = team_open(local, params_by_oob(world_oob));
        exercise(founder);
        team_close(founder);
        CHECK_OK(ucc_context_destroy(local));
    }
    world_close();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    pthread_t thread;
    CHECK(argc == 2 && pthread_attr_init(&attributes) == 0);
    if (pthread_attr_setstacksize(&attributes, atoi(argv[1]) * KiB) != 0) {
        puts("skipped: this system has no stack that small");
        return EXIT_SKIPPED;
    }
    /* No frame can step over this. */
    CHECK(pthread_attr_setguardsize(&attributes, MiB) == 0);
    CHECK(pthread_create(&thread, &attributes, use_the_library, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
    return EXIT_SUCCESS;
}

/* uccx_mem_alloc and uccx_mem_free. The other programs run on such memory under
 * UCC_TEST_MEMORY=shared. */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucc/api/uccx.h>
#include <unistd.h>

#include "harness/harness.h"

static char *shared(size_t bytes)
{
    void *memory;
    CHECK_OK(uccx_mem_alloc(bytes, &memory));
    CHECK((uintptr_t)memory % getpagesize() == 0);
    return memory;
}

/* The read-only mappings of other ranks' memory. */
static int views(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "memfd:ucc-arena") && strstr(line, " r--s ");
    fclose(maps);
    return count;
}

static void only_the_lender_is_mapped(void)
{
    size_t bytes = MiB + 3;
    char *data = world.rank == 0 ? shared(bytes) : allocate(1, bytes);
    for (size_t i = 0; world.rank == 0 && i < bytes; i++)
        data[i] = i % 251;
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BCAST,
                            .src.info = {data, bytes, UCC_DT_UINT8, UCC_MEMORY_TYPE_UNKNOWN}};
    ucc_coll_req_h request;
    CHECK(views() == 0);
    CHECK_OK(ucc_collective_init_and_post(&args, &request, world.handle));
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));
    for (size_t i = 0; i < bytes; i++)
        CHECK(data[i] == (char)(i % 251));
    CHECK(views() == (world.rank != 0));
    world.rank == 0 ? CHECK_OK(uccx_mem_free(data)) : free(data);
}

static void allocations_are_apart_and_come_back_as_zeros(void)
{
    static const size_t sizes[] = {0, 1, 70000, 4 * MiB, 65536};
    char *memory[LENGTH(sizes)];
    for (int round = 0; round < 2; round++) {
        for (size_t k = 0; k < LENGTH(sizes); k++) {
            memory[k] = shared(sizes[k]);
            for (size_t i = 0; i < sizes[k]; i++)
                CHECK(memory[k][i] == 0);
            memset(memory[k], k + 1, sizes[k]);
        }
        for (size_t k = 0; k < LENGTH(sizes); k++) {
            for (size_t i = 0; i < sizes[k]; i++)
                CHECK(memory[k][i] == (char)(k + 1));
            CHECK_OK(uccx_mem_free(memory[k]));
        }
    }
}

static void freeing_gives_the_pages_back(void)
{
    unsigned char resident;
    char *memory = shared(1);
    *memory = 1;
    CHECK(mincore(memory, 1, &resident) == 0 && resident & 1);
    CHECK_OK(uccx_mem_free(memory));
    CHECK(mincore(memory, 1, &resident) == 0 && !(resident & 1));
}

static void locked_pages_are_freed_too(void)
{
    char *memory = shared(1);
    *memory = 1;
    SKIP_IF(mlock(memory, 1) != 0, "no memory may be locked");
    CHECK_OK(uccx_mem_free(memory));
    CHECK(shared(1) == memory && *memory == 0);
    CHECK_OK(uccx_mem_free(memory));
}

static void broadcast(char *data, size_t bytes, char value)
{
    if (world.rank == 0)
        memset(data, value, bytes);
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BCAST,
                            .src.info = {data, bytes, UCC_DT_UINT8, UCC_MEMORY_TYPE_HOST}};
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init_and_post(&args, &request, world.handle));
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));
    CHECK(data[0] == value && memcmp(data, data + 1, bytes - 1) == 0);
}

static void address_space_follows_what_is_held_and_what_is_read(void)
{
    const size_t large = 512 * MiB, message = 64 * KiB, slack = 8 * MiB;
    size_t before = address_space();
    char *small = shared(1);
    CHECK(address_space() < before + slack);
    char *memory = world.rank == 0 ? shared(large) : allocate(1, message);
    int views_before = views();
    broadcast(world.rank == 0 ? memory + large - message : memory, message, 5);
    CHECK(views() == views_before + (world.rank != 0));
    CHECK(address_space() < before + slack + (world.rank == 0 ? large : 0));

    /* Messages from all over it, some of which lie across the ends of views. */
    for (size_t at = MiB - message / 2; at + message < large; at += MiB)
        broadcast(world.rank == 0 ? memory + at : memory, message, at / MiB);
    CHECK_THAT(views() < 40 && address_space() < before + 3 * large, "%d views", views());

    world.rank == 0 ? CHECK_OK(uccx_mem_free(memory)) : free(memory);
    CHECK_OK(uccx_mem_free(small));
    CHECK(world.rank != 0 || address_space() < before + slack);
}

/* They are more than a process may have mappings, and quadratic time would take minutes. */
static void very_many_blocks_take_a_page_each(void)
{
    enum { BLOCKS = 100000 };
    if (world.rank != 0)
        return;
    char **blocks = allocate(BLOCKS, sizeof *blocks);
    size_t before = address_space(), asked = (size_t)BLOCKS * getpagesize();
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = shared(100);
    CHECK(address_space() < before + asked + asked / 4);
    for (int i = 0; i < BLOCKS; i += 2)
        CHECK_OK(uccx_mem_free(blocks[i]));
    for (int i = 0; i < BLOCKS; i += 2)
        blocks[i] = shared(100);
    CHECK(address_space() < before + asked + asked / 4);
    for (int i = 0; i < BLOCKS; i++)
        CHECK_OK(uccx_mem_free(blocks[i]));
    CHECK(address_space() < before + asked / 16);
    free(blocks);
}

static void mistakes_are_refused(void)
{
    void *untouched = &untouched;
    char *memory = shared(100);
    log_begin();
    CHECK_STATUS(uccx_mem_alloc(1, NULL), UCC_ERR_INVALID_PARAM);
    CHECK_STATUS(uccx_mem_alloc(SIZE_MAX, &untouched), UCC_ERR_NO_MEMORY);
    CHECK_STATUS(uccx_mem_alloc((size_t)1 << 60, &untouched), UCC_ERR_NO_MEMORY);
    CHECK_STATUS(uccx_mem_free(memory + 1), UCC_ERR_INVALID_PARAM);
    CHECK_STATUS(uccx_mem_free(&untouched), UCC_ERR_INVALID_PARAM);
    CHECK_OK(uccx_mem_free(memory));
    CHECK_STATUS(uccx_mem_free(memory), UCC_ERR_INVALID_PARAM);
    CHECK_OK(uccx_mem_free(NULL));
    CHECK(occurrences(log_end(), "uccx_mem_") >= 6 && untouched == &untouched);
}

static void a_child_cannot_free_its_parents_memory(void)
{
    char *memory = shared(1);
    *memory = 7;
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(uccx_mem_free(memory) != UCC_ERR_NO_RESOURCE);
    CHECK(waitpid(child, &status, 0) == child && status == 0 && *memory == 7);
    CHECK_OK(uccx_mem_free(memory));
}

int main(void)
{
    world_open();
    RUN(only_the_lender_is_mapped);
    RUN(allocations_are_apart_and_come_back_as_zeros);
    RUN(freeing_gives_the_pages_back);
    RUN(locked_pages_are_freed_too);
    RUN(address_space_follows_what_is_held_and_what_is_read);
    RUN(very_many_blocks_take_a_page_each);
    RUN(mistakes_are_refused);
    RUN(a_child_cannot_free_its_parents_memory);
    return world_close();
}

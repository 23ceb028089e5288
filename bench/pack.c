/* Times uccx_pack_sequences on a million sequences, and prints the times of docs/planning.md.
 *
 * Each figure is the median CPU time of five calls. Bins are added up to a multiple of 1024. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <ucc/api/uccx.h>

enum { ITEMS = 1000000, CAPACITY = 8192, CALLS = 5 };

static uint64_t lengths[ITEMS], starts[ITEMS + 1], items[ITEMS];

static int by_value(const void *a, const void *b)
{
    const clock_t *x = a, *y = b;
    return (*x > *y) - (*x < *y);
}

static double milliseconds(uccx_pack_algorithm_t algorithm, uint64_t longest, uint64_t flags)
{
    srand48(1);
    for (int item = 0; item < ITEMS; item++)
        lengths[item] = 1 + lrand48() % longest;
    uccx_pack_params_t params = {
        .mask = UCCX_PACK_PARAM_FIELD_FLAGS | UCCX_PACK_PARAM_FIELD_BIN_COUNT_MULTIPLE,
        .n_items = ITEMS,
        .lengths = lengths,
        .capacity = CAPACITY,
        .algorithm = algorithm,
        .flags = flags,
        .bin_count_multiple = 1024,
    };
    clock_t times[CALLS];
    for (int call = 0; call < CALLS; call++) {
        clock_t start = clock();
        if (uccx_pack_sequences(&params, &(uccx_bins_t){0, starts, items}) != UCC_OK)
            exit(EXIT_FAILURE);
        times[call] = clock() - start;
    }
    qsort(times, CALLS, sizeof *times, by_value);
    return 1000.0 * times[CALLS / 2] / CLOCKS_PER_SEC;
}

int main(void)
{
    const char *const names[] = {
        [UCCX_PACK_CONCATENATIVE] = "Concatenative",
        [UCCX_PACK_FIRST_FIT_DECREASING] = "First fit decreasing",
        [UCCX_PACK_FIRST_FIT_SHUFFLE] = "First fit shuffle",
        [UCCX_PACK_MODIFIED_FIRST_FIT_DECREASING] = "Modified first fit decreasing",
    };
    puts("| Milliseconds | Lengths to 1024 | Evened | Lengths to 8192 | Evened |");
    puts("|---|---|---|---|---|");
    for (unsigned algorithm = 0; algorithm < sizeof names / sizeof *names; algorithm++) {
        printf("| %s |", names[algorithm]);
        for (uint64_t longest = CAPACITY / 8; longest <= CAPACITY; longest *= 8) {
            printf(" %.0f |", milliseconds(algorithm, longest, 0));
            printf(" %.0f |", milliseconds(algorithm, longest, UCCX_PACK_FLAG_EVEN_LOAD));
        }
        puts("");
    }
    return EXIT_SUCCESS;
}

/* Each algorithm that `ucc_info -A` lists, forced in turn. The argument is the path of ucc_info. */
#include <strings.h>

#include "harness/harness.h"

static const char *ucc_info;

static void force(enum collective c, const char *algorithm)
{
    static const unsigned hows[] = {MISALIGNED, IN_PLACE, GAPS | REVERSED};
    const size_t counts[] = {0, 1, 101, 5003,
                             150001 / (has(c, SPLITS | COLLECTS) ? world.size : 1)};
    char tune[128];
    snprintf(tune, sizeof tune, "%s:@%s", name_of(c), algorithm);
    doing_test(tune);

    ucc_context_config_h config;
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    CHECK_OK(ucc_context_config_modify(config, "tl/shm", "TUNE", tune));
    ucc_context_h context = context_open(world_lib, &world_oob, config);
    struct team team = team_open(context, params_by_map(map_of_all(), world.rank, 0));
    int root = 0;
    EACH(count, counts)
        EACH(how, hows)
            case_run(team, (struct test_case){c, *count, .root = root++ % team.size, .how = *how});
    case_run(team, (struct test_case){c, 3001, ELEMENT(INT64), UCC_OP_AVG});
    team_close(team);
    CHECK_OK(ucc_context_destroy(context));
}

static void every_listed_algorithm(void)
{
    char line[1024], word[64];
    snprintf(line, sizeof line, "'%s' -A", ucc_info);
    FILE *listing = popen(line, "r");
    CHECK(listing);

    bool in_shm = false, is_scan = false;
    enum collective current = COLLECTIVES;
    int forced[COLLECTIVES] = {0};
    while (fgets(line, sizeof line, listing)) {
        if (strstr(line, " algorithms:")) {
            in_shm = strncmp(line, "tl/shm ", 7) == 0;
        } else if (in_shm && sscanf(line, " %*d : %63s :", word) == 1) {
            if (is_scan) /* The C API has no scans. */
                continue;
            CHECK_THAT(current != COLLECTIVES, "an algorithm of no collective: %s", line);
            force(current, word);
            forced[current]++;
        } else if (in_shm && sscanf(line, " %63s", word) == 1) {
            is_scan = strcasecmp(word, "scan") == 0 || strcasecmp(word, "exscan") == 0;
            for (current = 0; current < COLLECTIVES && strcasecmp(word, name_of(current));)
                current++;
        }
    }
    CHECK(pclose(listing) == 0);
    EACH_COLLECTIVE(c)
        CHECK_THAT(forced[c], "ucc_info lists no algorithm for %s", name_of(c));
}

int main(int argc, char **argv)
{
    world_open();
    CHECK(argc == 2);
    ucc_info = argv[1];
    RUN(every_listed_algorithm);
    return world_close();
}

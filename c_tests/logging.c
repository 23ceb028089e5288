/* What UCC_LOG_LEVEL and UCC_COLL_TRACE print. A process reads them once, so each run tries the
 * one that its argument names: quiet, debug, trace, bad-level or streams. */
#include <ctype.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness/harness.h"

static const char *log_of_a_whole_job(void)
{
    log_begin();
    world_open();
    exercise(world);
    world_close();
    return log_end();
}

static void quiet(void)
{
    /* Names that clients and build scripts use for their own ends. */
    setenv("UCC_HOME", "/nowhere", 1);
    setenv("TORCH_UCC_BLOCKING_WAIT", "1", 1);
    const char *log = log_of_a_whole_job();
    CHECK_THAT(!strstr(log, "UCC "), "a healthy job printed:\n%s", log);
}

static void debug(void)
{
    setenv("UCC_LOG_LEVEL", "DeBuG", 1);
    const char *log = log_of_a_whole_job();
    CHECK_THAT(strstr(log, "DEBUG"), "no line at level DEBUG in:\n%s", log);
}

static void trace(void)
{
    setenv("UCC_COLL_TRACE", "info", 1);
    world_open();
    EACH_COLLECTIVE(c) {
        struct test_case is = {c, 3, .op = UCC_OP_MAX};
        if (!case_applies(world, is))
            continue;
        char wanted[64];
        snprintf(wanted, sizeof wanted, "coll_init: %c%s%s", toupper(*name_of(c)), name_of(c) + 1,
                 has(c, REDUCES) ? " max" : "");
        log_begin();
        case_run(world, is);
        const char *log = log_end();
        CHECK_THAT(occurrences(log, wanted) == (world.rank == 0) &&
                       occurrences(log, "\n") == (world.rank == 0),
                   "rank 0 alone should log one line with \"%s\", but this rank logged:\n%s",
                   wanted, log);
    }
    world_close();
}

static void bad_level(void)
{
    setenv("UCC_LOG_LEVEL", "chatty", 1);
    world_join();
    ucc_lib_params_t params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE};
    ucc_lib_config_h config;
    ucc_lib_h lib;
    log_begin();
    ucc_status_t status = ucc_lib_config_read(NULL, NULL, &config);
    if (status == UCC_OK)
        status = ucc_init(&params, config, &lib);
    /* We wait for the context, where the other ranks can be told. */
    ucc_context_config_h context_config;
    if (status == UCC_OK) {
        CHECK_OK(ucc_context_config_read(lib, NULL, &context_config));
        status = ucc_context_create(lib, &(ucc_context_params_t){0}, context_config, &(ucc_context_h){0});
    }
    CHECK(strstr(log_end(), "chatty") && status < 0);
}

/* Draws a warning, an error and, if asked for, a trace and a summary, with this variable set.
 * Then standard output and error must each hold just those whose initials they are given. */
static void check_streams(const char *name, const char *value, const char *out, const char *err)
{
    static const char *const lines[] = {"WARN ", "ERROR ", "coll_init", "summary of"};
    static int typos;
    char typo[32];
    /* A process gives each warning once. */
    snprintf(typo, sizeof typo, "UCC_LOG_LEVEL%d", typos++);
    setenv(typo, "1", true);
    setenv(name, value, true);
    int files[2], real[2];
    for (int i = 0; i < 2; i++) {
        real[i] = dup(STDOUT_FILENO + i);
        dup2(files[i] = memfd_create("stream", 0), STDOUT_FILENO + i);
    }
    world_open();
    case_run(world, (struct test_case){BARRIER});
    ucc_collective_post(NULL);
    world_close();
    for (int i = 0; i < 2; i++)
        dup2(real[i], STDOUT_FILENO + i);
    unsetenv(name);
    unsetenv(typo);

    for (int i = 0; i < 2; i++) {
        char text[16 * KiB] = "";
        CHECK(pread(files[i], text, sizeof text - 1, 0) >= 0);
        const char *wanted = i ? err : out;
        CHECK_THAT(*wanted || !*text, "with %s, descriptor %d has:\n%s", name, i + 1, text);
        EACH(line, lines)
            CHECK_THAT(!strstr(text, *line) == !strchr(wanted, **line),
                       "with %s, descriptor %d has:\n%s", name, i + 1, text);
    }
}

static void streams(void)
{
    check_streams("UCC_LOG_FILE", "", "", "WE");
    check_streams("UCC_LOG_LEVEL", "error", "", "E");
    check_streams("UCC_LOG_LEVEL", "info", "WE", "");
    check_streams("UCC_COLL_TRACE", "info", "c", "WE");
    check_streams("UCC_SUMMARY", "y", "s", "WE");
    setenv("UCC_SUMMARY", "y", true);
    check_streams("UCC_LOG_FILE", "stdout", "WEs", "");
    check_streams("UCC_LOG_FILE", "stderr", "", "WEs");
    check_streams("UCC_LOG_FILE", "/dev/null", "", "");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"quiet", quiet}, {"debug", debug}, {"trace", trace}, {"bad-level", bad_level},
                 {"streams", streams}};
    unsetenv("UCC_LOG_LEVEL");
    unsetenv("UCC_COLL_TRACE");
    EACH(mode, modes)
        if (argc == 2 && strcmp(argv[1], mode->name) == 0) {
            mode->run();
            return EXIT_SUCCESS;
        }
    FAIL("unknown mode");
}

/* A peer that has stopped, a link that drops everything, and a firewall. Run with two ranks,
 * placed 01.
 *   outages [fabric]
 * On a fabric, which is UCX's shared memory and carries transfers, only stops are tried. */
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "../faults/support.h"

static bool is_over_tcp;

static struct team team_in(ucc_context_h context, uint64_t id)
{
    return team_open(context, params_by_map(map_of_all(), world.rank, id));
}

static struct team fresh_world(void)
{
    return team_in(context_open(world_lib, &world_oob, NULL), 1);
}

static void close_world(struct team team)
{
    team_close(team);
    CHECK_OK(ucc_context_destroy(team.context));
}

/* Once it is positive, the process stops when UCX has moved so many bytes through its sockets. */
static atomic_long bytes_until_stop;

static ssize_t counted(ssize_t bytes)
{
    if (bytes > 0 && bytes_until_stop > 0 && (bytes_until_stop -= bytes) <= 0)
        kill(getpid(), SIGSTOP);
    return bytes;
}

/* While a socket is clogged it takes no long message, although it claims to have room. */
static atomic_bool is_clogging, is_clogged[1024];

ssize_t send(int socket, const void *data, size_t bytes, int flags)
{
    if (bytes > KiB && (is_clogged[socket] |= is_clogging))
        return errno = EAGAIN, -1;
    return counted(sendto(socket, data, bytes, flags, NULL, 0));
}

ssize_t recv(int socket, void *data, size_t bytes, int flags)
{
    return counted(recvfrom(socket, data, bytes, flags, NULL, NULL));
}

static bool is_stopped(pid_t pid)
{
    char path[32], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%*d %*s %c", &state) == 1);
    fclose(file);
    return state == 'T';
}

/* The sleeper stops amid two teams' long broadcasts, and the other rank gives one of them up. That
 * buffer is its own again: it is overwritten, and must neither change nor be read afterwards. */
static void time_out_on(int sleeper)
{
    struct team one = fresh_world(), other = team_in(one.context, 2);
    pid_t pid = getpid(), pids[2];
    world_allgather(&pid, pids, sizeof pid);
    /* The second round needs the endpoints that the first has left. */
    for (int round = 0; round < 2; round++) {
        struct test_case broadcast = {BCAST, 8 * MiB, .seed = 1 + round};
        struct call *doomed = call_new(one, broadcast);
        broadcast.seed += 2;
        struct call *spared = call_new(other, broadcast);
        if (world.rank != sleeper)
            call_set_timeout(doomed, 1.5);
        call_init(doomed);
        call_init(spared);
        log_begin();
        world_meet();
        bytes_until_stop = world.rank == sleeper ? 300 * KiB : 0;
        while (!is_over_tcp && world.rank != sleeper && !is_stopped(pids[sleeper]))
            doze(one.context);
        call_post(doomed);
        call_post(spared);
        if (!is_over_tcp && world.rank == sleeper) {
            doze_for(one.context, 0.1);
            raise(SIGSTOP);
        }
        ucc_status_t status = doze_until_ended(doomed);
        /* A root may finish when the rest of its message is turned away. */
        if (status != UCC_OK || world.rank != 0 || sleeper != 0)
            CHECK_STATUS(status, UCC_ERR_TIMED_OUT);
        if (world.rank != sleeper) {
            CHECK_STATUS(ucc_collective_test(spared->request), UCC_INPROGRESS);
            call_refill(doomed, 9);
            CHECK(is_stopped(pids[sleeper]));
            kill(pids[sleeper], SIGCONT);
        } else {
            call_accept(doomed);
        }
        call_finish(spared);
        case_run(one, (struct test_case){ALLREDUCE, MiB});
        log_end();
        call_check_buffers(doomed);
        call_free(doomed);
    }
    team_close(other);
    close_world(one);
}

static void a_timeout_on_a_stopped_sender_spares_another_team(void) { time_out_on(0); }
static void a_timeout_on_a_stopped_receiver_spares_another_team(void) { time_out_on(1); }

/* Each host sends the other's packets to a card that does not exist, or stops doing so. */
static void set_link(bool is_up)
{
    char line[100];
    snprintf(line, sizeof line, "ip neighbour %s 192.0.2.%d dev net0 %s", is_up ? "del" : "replace",
             2 - world.rank, is_up ? "" : "lladdr 02:00:00:00:00:01 nud permanent");
    CHECK(system(line) == 0);
}

/* A post or a poll that waited in `connect` would do so for minutes. */
static void a_cut_link_at_first_contact_blocks_no_call(void)
{
    struct team team = fresh_world();
    set_link(false);
    world_meet();
    log_begin();
    alarm(30);
    for (size_t count = 1; count <= MiB; count *= MiB) {
        struct call *call = call_new(team, (struct test_case){ALLTOALL, count});
        call_set_timeout(call, 0.3);
        CHECK_STATUS(doze_until_ended(call_post(call_init(call))), UCC_ERR_TIMED_OUT);
        call_discard(call);
    }
    alarm(0);
    world_meet();
    set_link(true);
    case_run(team, (struct test_case){ALLTOALL, MiB});
    log_end();
    close_world(team);
}

static struct team impatient_world(void)
{
    ucc_context_config_h config;
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    CHECK_OK(ucc_context_config_modify(config, NULL, "HOST_TIMEOUT", "2"));
    return team_in(context_open(world_lib, &world_oob, config), 1);
}

static void unclog(void)
{
    EACH(it, is_clogged)
        *it = false;
}

/* Both ranks give up on connections that still have bytes to send. UCX uses such an endpoint after
 * freeing it, if we have closed it and the peer's close comes together with room in the socket. */
static void a_cut_amid_long_messages_crashes_nobody(void)
{
    struct team team = impatient_world();
    struct test_case exchange = {ALLTOALL, 2 * MiB};
    case_run(team, exchange);
    log_begin();
    world_meet();
    is_clogging = world.rank == 0;
    struct call *call = call_start(team, exchange);
    doze_for(team.context, 0.2);
    world_meet();
    set_link(false);
    CHECK_STATUS(doze_until_ended(call), UCC_ERR_IO_ERROR);
    call_discard(call);
    world_meet();
    is_clogging = false;
    set_link(true);
    team_close(team);
    team = team_in(team.context, 2);
    case_run(team, exchange);
    doze_for(team.context, 2);
    unclog();
    case_run(team, exchange);
    log_end();
    close_world(team);
}

/* Rank 1 learns of the cut only from the repair, when its next message is in the old connection. */
static void a_cut_that_one_rank_has_noticed_loses_nothing_later(void)
{
    struct team team = impatient_world(), next = team_in(team.context, 2);
    struct test_case from_rank_1 = {BCAST, 3000, .root = 1};
    case_run(team, from_rank_1);
    case_run(team, (struct test_case){BARRIER});
    log_begin();
    world_meet();
    set_link(false);
    if (world.rank == 0) {
        struct call *call = call_start(team, from_rank_1);
        CHECK_STATUS(doze_until_ended(call), UCC_ERR_IO_ERROR);
        call_discard(call);
    }
    world_meet();
    is_clogging = true;
    struct call *call = call_init(call_new(next, from_rank_1));
    if (world.rank == 1)
        call_post(call);
    is_clogging = false;
    set_link(true);
    world_meet();
    CHECK_OK(doze_until_ended(world.rank == 0 ? call_post(call) : call));
    call_finish(call);
    meet_dozing(team.context);
    unclog();
    team_close(next);
    close_world(team);
    log_end();
}

/* UCX cannot even begin to connect. The link is down for longer than a repair is waited for. */
static void a_link_that_comes_back_in_time_fails_no_call(void)
{
    struct team team = fresh_world();
    doze_for(team.context, 0.2);
    log_begin();
    world_meet();
    CHECK(world.rank == 1 || system("ip link set net0 down") == 0);
    world_meet();
    struct call *call = call_start(team, (struct test_case){ALLTOALL, 3000});
    doze_for(team.context, 4);
    CHECK(world.rank == 1 || system("ip link set net0 up") == 0);
    CHECK_OK(doze_until_ended(call));
    call_finish(call);
    meet_dozing(team.context);
    close_world(team);
    log_end();
}

/* The root's broadcast ends, and it destroys its context, while the link is out. */
static void a_finished_send_is_delivered_after_a_long_outage(void)
{
    struct team team = fresh_world();
    case_run(team, (struct test_case){BARRIER});
    world_meet();
    if (world.rank == 0)
        set_link(false);
    world_meet();
    if (world.rank == 0) {
        case_run(team, (struct test_case){BCAST, 8});
        if (fork() == 0) {
            sleep_for(7);
            set_link(true);
            _exit(EXIT_SUCCESS);
        }
    } else {
        struct call *call = call_start(team, (struct test_case){BCAST, 8});
        CHECK_OK(doze_until_ended(call));
        call_finish(call);
    }
    double start = clock_now();
    close_world(team);
    CHECK(world.rank == 1 || clock_now() > start + 6);
}

/* Rank 1's ports come to look closed. While it runs it answers through UCX, and while it is stopped
 * its UDP port is left open. */
static void a_late_firewall_kills_nobody(void)
{
    static const char *const rules[] = {"meta l4proto udp reject", "accept"};
    SKIP_IF(world_any(system("nft flush ruleset") != 0), "needs nft");
    struct team team = fresh_world();
    pid_t pid = getpid(), pids[2];
    world_allgather(&pid, pids, sizeof pid);
    case_run(team, (struct test_case){BARRIER});
    EACH(rule, rules) {
        char line[300];
        snprintf(line, sizeof line,
                 "nft 'flush ruleset; table inet t { chain c { type filter hook input priority 0;"
                 " tcp flags & (syn | ack) == syn reject with tcp reset; %s; }; }'", *rule);
        CHECK(world.rank == 0 || system(line) == 0);
        world_meet();
        struct call *call = call_init(call_new(team, (struct test_case){BCAST, 8, .root = 1}));
        if (world.rank == 0) {
            CHECK(rule == rules || kill(pids[1], SIGSTOP) == 0);
            call_post(call);
            doze_for(team.context, LONG_ABSENCE);
            CHECK_STATUS(ucc_collective_test(call->request), UCC_INPROGRESS);
            CHECK(kill(pids[1], SIGCONT) == 0);
        }
        meet_dozing(NULL);
        call_finish(world.rank == 0 ? call : call_post(call));
    }
    CHECK(system("nft flush ruleset") == 0);
    close_world(team);
}

int main(int argc, char **argv)
{
    is_over_tcp = argc == 1 || strcmp(argv[1], "fabric") != 0;
    world_join();
    CHECK(world.size == 2);
    world_lib = lib_open(NULL, UCC_THREAD_SINGLE);
    RUN(a_timeout_on_a_stopped_sender_spares_another_team);
    RUN(a_timeout_on_a_stopped_receiver_spares_another_team);
    if (is_over_tcp) {
        RUN(a_cut_link_at_first_contact_blocks_no_call);
        RUN(a_cut_amid_long_messages_crashes_nobody);
        RUN(a_cut_that_one_rank_has_noticed_loses_nothing_later);
        RUN(a_link_that_comes_back_in_time_fails_no_call);
        RUN(a_late_firewall_kills_nobody);
        RUN(a_finished_send_is_delivered_after_a_long_outage);
    }
    CHECK_OK(ucc_finalize(world_lib));
    return EXIT_SUCCESS;
}

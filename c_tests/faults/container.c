/* Ranks in confinement. `confine` makes the namespaces; the argument names what to do within. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucc/api/uccx.h>

#include "support.h"

enum { NOBODY = 65534, DESCRIPTORS = 1024 };

static int pulls, denied_pulls;

/* The library's calls come here, to be counted. */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long locals,
                         const struct iovec *remote, unsigned long remotes, unsigned long flags)
{
    ssize_t read = syscall(SYS_process_vm_readv, pid, local, locals, remote, remotes, flags);
    pulls++;
    denied_pulls += read < 0 && errno == EPERM;
    return read;
}

static void deny_pulls(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {LENGTH(steps), steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static bool become_nobody(void)
{
    return syscall(SYS_setgroups, 0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0;
}

static void collectives_work_through_shared_memory(void)
{
    CHECK(holdings().segments > 0);
    exercise(world);
    case_run(world, (struct test_case){ALLTOALL, 300001});
    case_run(world, (struct test_case){ALLREDUCE, 1000001});
}

static void the_denied_rank_stops_trying(void)
{
    int tried = pulls;
    CHECK(world.rank != 1 || denied_pulls > 0);
    case_run(world, (struct test_case){ALLTOALL, 30001});
    CHECK(world.rank != 1 || pulls == tried);
}

static bool links_to(int fd, const char *part, char path[static 64])
{
    char target[256] = "";
    snprintf(path, 64, "/proc/self/fd/%d", fd);
    return readlink(path, target, sizeof target - 1) > 0 && strstr(target, part);
}

static int status_of(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK_THAT(WIFEXITED(status), "the child got signal %d", WTERMSIG(status));
    return WEXITSTATUS(status);
}

/* The segment has no name but its descriptor's, and the child is given even that. */
static void another_user_cannot_open_the_segment(void)
{
    char path[64];
    struct stat file;
    int fd = 0;
    while (!links_to(fd, "/memfd:ucc", path))
        CHECK(++fd < DESCRIPTORS);
    CHECK(fstat(fd, &file) == 0 && (file.st_mode & 0777) == 0600 && file.st_nlink == 0);
    CHECK(close(open(path, O_RDWR)) == 0);
    pid_t child = fork();
    if (child == 0)
        _exit(!become_nobody() ? EXIT_SKIPPED : !(open(path, O_RDONLY) < 0 && errno == EACCES));
    int status = status_of(child);
    SKIP_IF(status == EXIT_SKIPPED, "only root can become another user; the mode was checked");
    CHECK(status == EXIT_SUCCESS);
}

static bool was_open[DESCRIPTORS];

static void descriptors_close_on_exec(void)
{
    /* UCX's descriptors are its own affair, and only a segment's can be told from them. */
    bool has_ucx = dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD);
    char path[64];
    int ours = 0;
    for (int fd = 0; fd < DESCRIPTORS; fd++) {
        if (has_ucx && !links_to(fd, "/memfd:ucc", path))
            continue;
        int flags = fcntl(fd, F_GETFD);
        ours += flags >= 0 && !was_open[fd];
        CHECK_THAT(flags < 0 || was_open[fd] || flags & FD_CLOEXEC, "descriptor %d stays open", fd);
    }
    CHECK(ours > 0);
}

/* With a call under way, a child exits at once, runs a program, or tears down as destructors do. */
static void a_forked_child_harms_nothing(void)
{
    for (int way = 0; way < 3; way++) {
        struct call *call = call_init(call_new(world, (struct test_case){ALLREDUCE, 300001}));
        bool early = world.rank == way % world.size;
        if (early)
            call_post(call);
        pid_t child = fork();
        if (child == 0 && way == 1)
            execlp("true", "true", NULL);
        if (child == 0)
            exit(way == 2 ? world_close() : way);
        CHECK(status_of(child) == EXIT_SUCCESS);
        meet_dozing(NULL);
        call_finish(early ? call : call_post(call));
    }
    exercise(world);
}

/* The first call is one that the parent has cached, and the others are its own requests. */
static void a_forked_child_cannot_use_its_parents_context(void)
{
    case_run(world, (struct test_case){ALLREDUCE, 3});
    struct call *fresh = call_new(world, (struct test_case){ALLREDUCE, 3});
    struct call *prepared = call_init(call_new(world, (struct test_case){BCAST, 5}));
    struct call *posted = call_init(call_new(world, (struct test_case){BARRIER}));
    if (world.rank == 0)
        call_post(posted);
    pid_t child = fork();
    if (child == 0) {
        ucc_team_params_t params = params_by_map(map_of_all(), world.rank, 9);
        log_begin();
        ucc_status_t statuses[] = {
            ucc_collective_init(&fresh->args, &fresh->request, world.handle),
            ucc_collective_post(prepared->request),
            ucc_collective_finalize(prepared->request),
            ucc_team_create_post(&world.context, 1, &params, &(ucc_team_h){0}),
            world.rank == 0 ? ucc_context_progress(world.context) : UCC_ERR_INVALID_PARAM,
        };
        const char *log = log_end();
        EACH(status, statuses)
            CHECK_STATUS(*status, UCC_ERR_INVALID_PARAM);
        CHECK_LOG(log, "a forked child needs its own");
        _exit(EXIT_SUCCESS);
    }
    CHECK(status_of(child) == EXIT_SUCCESS);
    meet_dozing(NULL);
    call_finish(call_post(prepared));
    call_finish(world.rank == 0 ? posted : call_post(posted));
    call_free(fresh);
}

static const size_t inherited_bytes = 256 * KiB;
static void *inherited;

/* Goes on in a child, which has memory of its own where its parent has shared memory. */
static void become_an_heir(void)
{
    CHECK_OK(uccx_mem_alloc(inherited_bytes, &inherited));
    supervise();
    CHECK(mmap(inherited, inherited_bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == inherited);
}

static void a_child_sends_its_own_memory(void)
{
    struct test_case is = {BCAST, inherited_bytes / sizeof(int32_t)};
    struct call *call = call_new(world, is);
    void **buffer = &call->args.src.info.buffer;
    if (world.rank == 0)
        *buffer = memcpy(inherited, *buffer, inherited_bytes);
    call_finish(call_post(call_init(call)));
}

int main(int argc, char **argv)
{
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        was_open[fd] = fcntl(fd, F_GETFD) >= 0;
    if (ASKED("unprivileged"))
        CHECK(geteuid() != 0 || become_nobody());
    if (ASKED("heir"))
        become_an_heir();
    world_join();
    if (ASKED("seccomp") && world.rank == 1)
        deny_pulls();
    world_open_in(UCC_THREAD_SINGLE);
    RUN(collectives_work_through_shared_memory);
    if (ASKED("seccomp"))
        RUN(the_denied_rank_stops_trying);
    if (ASKED("heir"))
        RUN(a_child_sends_its_own_memory);
    if (ASKED("children")) {
        RUN(another_user_cannot_open_the_segment);
        RUN(descriptors_close_on_exec);
        RUN(a_forked_child_harms_nothing);
        RUN(a_forked_child_cannot_use_its_parents_context);
    }
    return world_close();
}

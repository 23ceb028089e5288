// The life of a communicator. A unique id names the file of its board.
#include "communicator.h"

#include <cstring>
#include <set>
#include <utility>

namespace emu {

Nccl &nccl = *new Nccl;

/// The boards that this process made and that other ranks may have yet to open.
static auto &offered = *new std::set<uint64_t>;

int nccl_version() { return setting("EMU_NCCL_VERSION", 22203); }

std::shared_ptr<Communicator> communicator_of(ncclComm_t handle) {
    require(handle, "comm argument is NULL");
    auto found = nccl.communicators.find(handle);
    if (found == nccl.communicators.end())
        die("use of a communicator that was destroyed or never created");
    return found->second;
}

bool Communicator::now_or_later(std::function<void()> work) {
    if (blocking || long(random() % 100) >= setting("EMU_NCCL_DEFER_PERCENT", 30)) {
        work();
        return true;
    }
    deferred = work;
    polls_left = random() % 3;
    return false;
}

void Communicator::require_ready() {
    if (error == ncclSuccess && (phase == Joining || deferred)) {
        error = ncclInvalidArgument;
        require(false,
                "Attempt to use communicator before the previous operation returned ncclSuccess");
    }
    require(error == ncclSuccess, "the communicator has failed", error);
    if (phase == Finalised) die("use of a communicator after ncclCommFinalize");
}

static void pause_unlocked() {
    nccl.lock.unlock();
    usleep(200);
    nccl.lock.lock();
}

static void withdraw_board(const Communicator &comm) {
    if (offered.erase(comm.id())) close(comm.file.descriptor);
}

static bool is_blocking(const ncclConfig_t &config) {
    require(config.magic == 0xcafebeef && config.size >= offsetof(ncclConfig_t, cgaClusterSize),
            "ncclConfig_t argument not initialized via NCCL_CONFIG_INITIALIZER");
    auto unset = [](int value) { return value == NCCL_CONFIG_UNDEF_INT; };
    if (config.version >= 21700) {
        if (config.size < sizeof config) die("ncclConfig_t is too short for its version");
        require(unset(config.cgaClusterSize) || config.cgaClusterSize >= 0,
                "Invalid config cgaClusterSize");
        require((unset(config.minCTAs) || config.minCTAs > 0) &&
                    (unset(config.maxCTAs) || config.maxCTAs > 0) &&
                    (unset(config.maxCTAs) || config.minCTAs <= config.maxCTAs),
                "Invalid config min/max channels attribute value");
    }
    if (config.version < 21400) die("ncclConfig_t of version %u has no `blocking`", config.version);
    require(unset(config.blocking) || config.blocking == 0 || config.blocking == 1,
            "Invalid config blocking attribute value");
    return setting("NCCL_COMM_BLOCKING", config.blocking != 0);
}

static void join(Communicator &comm) {
    require(!nccl.failures[EMU_NCCL_FAIL_INIT].strikes(), "injected failure to initialise",
            ncclSystemError);
    comm.board = reinterpret_cast<Board *>(comm.file.map(0, Board::bytes(comm.ranks)));
    require(comm.board, "cannot reach the maker of the unique id", ncclRemoteError);
    Member &me = comm.board->members[comm.rank];
    require(me.claims++ == 0, "this rank has already checked in", ncclInternalError);
    const char *host = getenv("NCCL_HOSTID");
    me.host = host ? std::hash<std::string>()(host) : host_id();
    me.process = getpid();
    me.ranks = comm.ranks;
    me.version = nccl_version();
    cuDeviceGetUuid(reinterpret_cast<CUuuid *>(me.gpu), comm.device);
    me.present = true;
}

static void finish_joining(Communicator &comm) {
    Member *first = comm.board->members, *end = first + comm.ranks;
    for (Member *member = first; member < end; member++) {
        if (!member->present) return;
        require(member->ranks == comm.ranks, "mismatch in rank count", ncclInternalError);
    }
    withdraw_board(comm);
    for (Member *member = first; member < end; member++) {
        require(member->version == first->version, "Mismatched NCCL version detected",
                ncclInvalidUsage);
        for (Member *other = first; other < member; other++)
            require(other->host != member->host ||
                        memcmp(other->gpu, member->gpu, sizeof other->gpu),
                    "Duplicate GPU detected", ncclInvalidUsage);
    }
    comm.phase = Communicator::Ready;
}

/// Runs a step whose failure is reported by polling.
static void in_background(Communicator &comm, const std::function<void()> &step) {
    try {
        step();
    } catch (ncclResult_t failure) {
        comm.error = failure;
    }
}

/// NCCL does this work on a thread of its own. Here it happens only when polled for, which is the
/// latest that it can.
static ncclResult_t poll(Communicator &comm) {
    if (comm.error != ncclSuccess) return comm.error;
    if (comm.phase == Communicator::Joining) in_background(comm, [&] { finish_joining(comm); });
    if (comm.deferred && comm.polls_left-- == 0)
        in_background(comm, std::exchange(comm.deferred, nullptr));
    if (comm.error != ncclSuccess) return comm.error;
    return comm.phase == Communicator::Joining || comm.deferred ? ncclInProgress : ncclSuccess;
}

static void forget(ncclComm_t handle) {
    auto comm = communicator_of(handle);
    comm->deferred = nullptr;
    withdraw_board(*comm);
    nccl.communicators.erase(handle);
}

/// Like the CUDA runtime under NCCL, keeps each primary context that it uses until the process
/// ends.
static CUcontext runtime_context(CUdevice device) {
    static auto &retained = *new std::map<CUdevice, CUcontext>;
    if (!retained.count(device)) cuDevicePrimaryCtxRetain(&retained[device], device);
    return retained[device];
}

/// NCCL returns to the thread's device afterwards. That is 0 by default, and gets a context.
static void require_a_device(const char *caller) {
    CUdevice device;
    if (cuCtxGetDevice(&device) != CUDA_SUCCESS)
        die("%s with no current context would create one on device 0", caller);
}

static void await_kernels(const Communicator &comm, const char *caller) {
    auto deadline = Clock::now() + patience();
    while (comm.finished < comm.launched) {
        if (Clock::now() > deadline)
            die("deadlock: %s waits for operations that do not finish", caller);
        pause_unlocked();
    }
}

} // namespace emu

using namespace emu;

ncclResult_t ncclGetVersion(int *version) {
    if (!version) return ncclInvalidArgument;
    *version = nccl_version();
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result) {
    static const char *const texts[] = {
        "no error",       "unhandled cuda error",      "unhandled system error",
        "internal error", "invalid argument",          "invalid usage",
        "remote error",   "NCCL operation in progress"};
    return size_t(result) < std::size(texts) ? texts[result] : "unknown result code";
}

const char *ncclGetLastError(ncclComm_t) {
    static thread_local char text[256];
    std::lock_guard guard(nccl.lock);
    snprintf(text, sizeof text, "%s", nccl.last_error.c_str());
    return text;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
    return call([&] {
        require(id, "out argument is NULL");
        auto file = SharedFile::create("emulated-nccl-board", Board::bytes(most_ranks));
        offered.insert(file.inode);
        // At the end, so that an id which was cut short on its way does not work.
        *id = {};
        memcpy(std::end(id->internal) - sizeof file, &file, sizeof file);
        return ncclSuccess;
    });
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *handle, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t *config) {
    return call([&] {
        static uintptr_t last_handle = 0x1000;
        require(handle, "newcomm argument is NULL");
        *handle = nullptr;
        require(rank >= 0 && rank < ranks, "Invalid rank requested");
        if (ranks > most_ranks) die("more than %d NCCL ranks are not emulated", most_ranks);

        auto comm = std::make_shared<Communicator>();
        comm->blocking = is_blocking(config ? *config : ncclConfig_t NCCL_CONFIG_INITIALIZER);
        if (cuCtxGetDevice(&comm->device) != CUDA_SUCCESS)
            die("a communicator made with no current context would silently use device 0");
        comm->context = runtime_context(comm->device);
        memcpy(&comm->file, std::end(id.internal) - sizeof comm->file, sizeof comm->file);
        comm->rank = rank;
        comm->ranks = ranks;
        comm->issued.resize(ranks);
        comm->random.seed(setting("EMU_SEED", 1) * most_ranks + rank + 1);
        nccl.counters[EMU_NCCL_INITS]++;
        *handle = reinterpret_cast<ncclComm_t>(last_handle += 16);
        nccl.communicators[*handle] = comm;

        in_background(*comm, [&] { join(*comm); });
        if (!comm->blocking) return ncclInProgress;
        while (poll(*comm) == ncclInProgress) pause_unlocked();
        if (comm->error != ncclSuccess) forget(std::exchange(*handle, nullptr));
        return comm->error.load();
    });
}

ncclResult_t ncclCommInitRank(ncclComm_t *handle, int ranks, ncclUniqueId id, int rank) {
    return ncclCommInitRankConfig(handle, ranks, id, rank, nullptr);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t handle, ncclResult_t *state) {
    return call([&] {
        require(state, "asyncError argument is NULL");
        *state = poll(*communicator_of(handle));
        return ncclSuccess;
    });
}

ncclResult_t ncclCommFinalize(ncclComm_t handle) {
    return call([&] {
        auto comm = communicator_of(handle);
        require(comm->phase != Communicator::Finalised, "the communicator is already finalised");
        comm->require_ready();
        comm->phase = Communicator::Finalised;
        bool done = comm->now_or_later([comm] { await_kernels(*comm, "ncclCommFinalize"); });
        return done ? ncclSuccess : ncclInProgress;
    });
}

ncclResult_t ncclCommDestroy(ncclComm_t handle) {
    return call([&] {
        if (!handle) return ncclSuccess;
        auto comm = communicator_of(handle);
        if (comm->phase != Communicator::Finalised || comm->deferred) comm->require_ready();
        require_a_device("ncclCommDestroy");
        await_kernels(*comm, "ncclCommDestroy");
        forget(handle);
        return ncclSuccess;
    });
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
    return call([&] {
        if (!handle) return ncclSuccess;
        auto comm = communicator_of(handle);
        require_a_device("ncclCommAbort");
        comm->aborted = true;
        await_kernel_exit(*comm);
        nccl.counters[EMU_NCCL_ABORTS]++;
        forget(handle);
        return ncclSuccess;
    });
}

long emu_nccl_count(emu_nccl_counter_t counter) {
    std::lock_guard guard(nccl.lock);
    return counter == EMU_NCCL_LIVE_COMMUNICATORS ? nccl.communicators.size()
                                                  : nccl.counters[counter];
}

void emu_nccl_fail(emu_nccl_failure_t failure, long nth) { nccl.failures[failure].set(nth); }

// The life of a communicator. A unique id names the file of its board.
#include "communicator.h"

#include <cstring>
#include <set>
#include <thread>
#include <utility>

namespace emu {

Nccl &nccl = *new Nccl;

/// The boards that this process made and that other ranks may have yet to open.
static auto &offered = *new std::set<uint64_t>;

int nccl_version() { return setting("EMU_NCCL_VERSION", 22304); }

std::shared_ptr<Communicator> communicator_of(ncclComm_t handle) {
    require(handle, "comm argument is NULL");
    auto found = nccl.communicators.find(handle);
    if (found == nccl.communicators.end())
        die("use of a communicator that was destroyed or never created");
    return found->second;
}

void Communicator::require_ready() {
    if (error == ncclSuccess && (phase == Joining || working || in_progress)) {
        error = ncclInvalidArgument;
        require(false,
                "Attempt to use communicator before the previous operation returned ncclSuccess");
    }
    require(error == ncclSuccess, "the communicator has failed", error);
    if (phase == Finalised) die("use of a communicator after ncclCommFinalize");
}

static void pause_unlocked() {
    Unlocked unlocked;
    usleep(200);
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

/// Runs a step whose failure is fatal to the communicator.
static ncclResult_t attempt(Communicator &comm, const std::function<void()> &step) {
    try {
        step();
        return ncclSuccess;
    } catch (ncclResult_t failure) {
        return comm.error = failure;
    }
}

ncclResult_t perform(std::shared_ptr<Communicator> comm, bool on_new_thread,
                     std::function<void()> work) {
    comm->working = true;
    if (!on_new_thread) {
        ncclResult_t result = attempt(*comm, work);
        comm->working = false;
        return result;
    }
    comm->in_progress = true;
    std::thread([comm, work] {
        dawdle(comm->random);
        std::lock_guard guard(nccl.lock);
        attempt(*comm, work);
        comm->working = false;
    }).detach();
    return ncclInProgress;
}

/// NCCL joins on a thread of its own. Here that ends only when polled for, which is the latest that
/// it can.
static ncclResult_t poll(Communicator &comm) {
    if (comm.error == ncclSuccess && comm.phase == Communicator::Joining)
        attempt(comm, [&] { finish_joining(comm); });
    if (comm.error != ncclSuccess) return comm.error;
    if (!comm.working) comm.in_progress = false;
    return comm.phase == Communicator::Joining || comm.in_progress ? ncclInProgress : ncclSuccess;
}

static void forget(ncclComm_t handle) {
    auto comm = communicator_of(handle);
    withdraw_board(*comm);
    nccl.communicators.erase(handle);
}

/// Like the CUDA runtime under NCCL, keeps each primary context that it uses until the process
/// ends.
static void take_current_device(Communicator &comm) {
    static std::mutex lock;
    static auto &retained = *new std::map<CUdevice, CUcontext>;
    Unlocked unlocked;
    if (cuCtxGetDevice(&comm.device) != CUDA_SUCCESS)
        die("a communicator made with no current context would silently use device 0");
    std::lock_guard guard(lock);
    if (!retained.count(comm.device)) cuDevicePrimaryCtxRetain(&retained[comm.device], comm.device);
    comm.context = retained[comm.device];
}

/// NCCL returns to the thread's device afterwards. That is 0 by default, and gets a context.
static void require_a_device(const char *caller) {
    Unlocked unlocked;
    CUdevice device;
    if (cuCtxGetDevice(&device) != CUDA_SUCCESS)
        die("%s with no current context would create one on device 0", caller);
}

static void await_kernels(const Communicator &comm, const char *caller) {
    auto deadline = Clock::now() + patience();
    while (is_pending(comm.kernels) && !comm.aborted) {
        if (Clock::now() > deadline)
            die("deadlock: %s waits for operations that do not finish", caller);
        pause_unlocked();
    }
}

/// The free fails after a trap, and the communicator ends all the same.
static void free_and_forget(ncclComm_t handle, const char *caller) {
    auto comm = communicator_of(handle);
    require_a_device(caller);
    in_context_of(*comm, [&] { return wait_as_free_does(caller); });
    forget(handle);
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
        take_current_device(*comm);
        memcpy(&comm->file, std::end(id.internal) - sizeof comm->file, sizeof comm->file);
        comm->rank = rank;
        comm->ranks = ranks;
        comm->random.seed(setting("EMU_SEED", 1) * most_ranks + rank + 1);
        nccl.counters[EMU_NCCL_INITS]++;
        *handle = reinterpret_cast<ncclComm_t>(last_handle += 16);
        nccl.communicators[*handle] = comm;

        attempt(*comm, [&] { join(*comm); });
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
        return perform(comm, !comm->blocking, [comm] { await_kernels(*comm, "ncclCommFinalize"); });
    });
}

ncclResult_t ncclCommDestroy(ncclComm_t handle) {
    return call([&] {
        if (!handle) return ncclSuccess;
        auto comm = communicator_of(handle);
        if (comm->phase != Communicator::Finalised || comm->in_progress) comm->require_ready();
        free_and_forget(handle, "ncclCommDestroy");
        return ncclSuccess;
    });
}

ncclResult_t ncclCommAbort(ncclComm_t handle) {
    return call([&] {
        if (!handle) return ncclSuccess;
        auto comm = communicator_of(handle);
        // Before any driver call: whoever holds the context lock may be waiting for the kernels.
        comm->aborted = true;
        while (comm->working) pause_unlocked();
        free_and_forget(handle, "ncclCommAbort");
        nccl.counters[EMU_NCCL_ABORTS]++;
        return ncclSuccess;
    });
}

long emu_nccl_count(emu_nccl_counter_t counter) {
    std::lock_guard guard(nccl.lock);
    return counter == EMU_NCCL_LIVE_COMMUNICATORS ? nccl.communicators.size()
                                                  : nccl.counters[counter];
}

void emu_nccl_fail(emu_nccl_failure_t failure, long nth) { nccl.failures[failure].set(nth); }

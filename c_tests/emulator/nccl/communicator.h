// The emulated NCCL's state. One lock guards it, except what is atomic or never changes. Nobody
// holds that lock while waiting, or in a driver call that can block.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "board.h"
#include "cuda/library.h"
#include "emu.h"

namespace emu {

struct Operation {
    Signature signature;
    const void *from;
    void *to;
    /// Of a message, which is sent if `sends` and else received.
    int peer = -1;
    bool sends = false;
};

struct Communicator {
    enum Phase { Joining, Ready, Finalised };

    SharedFile file;
    Board *board = nullptr;
    int rank, ranks;
    CUdevice device;
    CUcontext context;
    bool blocking;

    Phase phase = Joining;
    std::atomic<ncclResult_t> error = ncclSuccess;
    std::atomic<bool> aborted = false;
    /// Whether a call is at work, on its caller's thread or on one of its own.
    bool working = false;
    /// Whether a call returned ncclInProgress, and no poll has seen its end.
    bool in_progress = false;
    std::minstd_rand random;
    const Sequence kernels = new_sequence();

    ~Communicator() {
        if (board) munmap(board, Board::bytes(ranks));
    }
    uint64_t id() const { return file.inode; }
    Channel &channel(int from, int to) const { return board->channels()[from * ranks + to]; }
    /// Refuses unless the last call has succeeded.
    void require_ready();
};

struct Nccl {
    std::mutex lock;
    std::map<ncclComm_t, std::shared_ptr<Communicator>> communicators;
    std::string last_error;
    long counters[EMU_NCCL_COUNTERS] = {};
    Countdown failures[EMU_NCCL_FAILURES] = {"EMU_NCCL_FAIL_INIT", "EMU_NCCL_FAIL_ASYNC",
                                             "EMU_NCCL_FAIL_SILENT"};
};

/// Never destroyed, as streams may still run while the process exits.
extern Nccl &nccl;

/// Drops the lock for its lifetime.
struct Unlocked {
    Unlocked() { nccl.lock.unlock(); }
    ~Unlocked() { nccl.lock.lock(); }
};

/// Makes driver calls in the communicator's context, without the lock.
template <class Body> CUresult in_context_of(const Communicator &comm, Body body) {
    Unlocked unlocked;
    if (CUresult failure = cuCtxPushCurrent(comm.context)) return failure;
    CUresult result = body();
    cuCtxPopCurrent(nullptr);
    return result;
}

/// Refusals travel as thrown ncclResult_ts, up to `call`.
inline void require(bool condition, const char *complaint,
                    ncclResult_t otherwise = ncclInvalidArgument) {
    if (condition) return;
    nccl.last_error = complaint;
    throw otherwise;
}

/// Runs the body of an entry point.
template <class Body> ncclResult_t call(Body body) {
    std::lock_guard guard(nccl.lock);
    try {
        return body();
    } catch (ncclResult_t refusal) {
        return refusal;
    }
}

std::shared_ptr<Communicator> communicator_of(ncclComm_t handle);
int nccl_version();
/// Does a call's work, with the lock: here, or else on a new thread, giving ncclInProgress.
ncclResult_t perform(std::shared_ptr<Communicator> comm, bool on_new_thread,
                     std::function<void()> work);

/// Records a group's operations, and aborts if a peer's record differs.
void check_order(const Communicator &comm, const std::vector<Operation> &group);
/// Tells the partners of a group's messages about them. True if any is the first of its channel.
bool offer_connections(const Communicator &comm, const std::vector<Operation> &group);
/// Waits until those partners have done the same.
void await_connections(const Communicator &comm, const std::vector<Operation> &group);
/// Puts a kernel for the group on the stream. One that `fails` reports an error, and hangs too.
void launch(std::shared_ptr<Communicator> comm, std::vector<Operation> group, CUstream stream,
            bool fails, bool hangs);

size_t type_bytes(ncclDataType_t type);
const char *verb_name(Verb verb);
/// Combines one vector from each rank.
void reduce(const Signature &signature, const std::vector<std::vector<char>> &inputs, char *into);

} // namespace emu

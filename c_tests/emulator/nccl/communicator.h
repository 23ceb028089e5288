// The emulated NCCL's state. One lock guards it, except what is atomic or never changes: running
// kernels use only that.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <vector>

#include "board.h"
#include "cuda_api.h"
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
    /// What a call that returned ncclInProgress has yet to do, after this many more polls.
    std::function<void()> deferred;
    int polls_left = 0;
    std::minstd_rand random;
    /// Operations issued with each rank.
    std::vector<uint64_t> issued;
    std::atomic<uint64_t> launched = 0, finished = 0;

    ~Communicator() {
        if (board) munmap(board, Board::bytes(ranks));
    }
    uint64_t id() const { return file.inode; }
    Channel &channel(int from, int to) const { return board->channels()[from * ranks + to]; }
    /// Runs `work` now, or at some later poll. True if now.
    bool now_or_later(std::function<void()> work);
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

/// Records a group's operations, and aborts if a peer's record differs.
void check_order(Communicator &comm, const std::vector<Operation> &group);
/// Puts a kernel for the group on the stream.
void launch(std::shared_ptr<Communicator> comm, std::vector<Operation> group, CUstream stream);
/// Waits until no kernel of this aborted communicator touches memory.
void await_kernel_exit(const Communicator &comm);

size_t type_bytes(ncclDataType_t type);
const char *verb_name(Verb verb);
/// Combines one vector from each rank.
void reduce(const Signature &signature, const std::vector<std::vector<char>> &inputs, char *into);

} // namespace emu

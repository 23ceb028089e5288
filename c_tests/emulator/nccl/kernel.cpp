// What runs on the stream. Every collective is one direct exchange: simple, and far from NCCL's
// own schedules, whose order of arithmetic no caller may rely on.
#include <cstring>

#include "exchange.h"

namespace emu {

struct Kernel {
    std::shared_ptr<Communicator> comm;
    std::vector<Operation> group;
    uint64_t turn;
    bool fails, hangs;
};

/// Whose kernel is on each device.
static std::atomic<const Communicator *> occupants[most_ranks];

static char *view(const Operation &operation, const void *pointer, size_t bytes) {
    if (bytes == 0) return nullptr;
    return static_cast<char *>(
        emu_device_view(pointer, bytes, verb_name(operation.signature.verb)));
}

static size_t block_bytes(const Operation &operation) {
    return operation.signature.count * type_bytes(operation.signature.type);
}

/// Buffers are apart, or else the smaller lies at this rank's block of the larger.
static void check_buffers(const Operation &operation, size_t from_bytes, size_t to_bytes,
                          int rank) {
    auto from = uintptr_t(operation.from), to = uintptr_t(operation.to);
    const Signature &signature = operation.signature;
    bool reduces = signature.verb != Verb::Broadcast && signature.verb != Verb::AllGather;
    if (reduces && (from | (to_bytes ? to : 0)) % type_bytes(signature.type))
        die("%s was given a misaligned buffer", verb_name(signature.verb));
    if (!from_bytes || !to_bytes || from + from_bytes <= to || to + to_bytes <= from) return;
    size_t own = rank * block_bytes(operation);
    if (from + (from_bytes > to_bytes ? own : 0) != to + (to_bytes > from_bytes ? own : 0))
        die("the buffers of %s overlap, but are not in place", verb_name(signature.verb));
}

static bool run_collective(Communicator &comm, const Operation &operation) {
    const Signature &signature = operation.signature;
    const Verb verb = signature.verb;
    const size_t block = block_bytes(operation);
    auto gives = [&](int rank) { return verb != Verb::Broadcast || rank == signature.root; };
    auto gets = [&](int rank) { return verb != Verb::Reduce || rank == signature.root; };

    size_t from_bytes = gives(comm.rank) * block * (verb == Verb::ReduceScatter ? comm.ranks : 1);
    size_t to_bytes = gets(comm.rank) * block * (verb == Verb::AllGather ? comm.ranks : 1);
    check_buffers(operation, from_bytes, to_bytes, comm.rank);
    char *from = view(operation, operation.from, from_bytes),
         *to = view(operation, operation.to, to_bytes);

    Exchange exchange(comm);
    std::vector<std::vector<char>> blocks(comm.ranks);
    for (int peer = 0; peer < comm.ranks; peer++) {
        if (gives(comm.rank) && gets(peer))
            exchange.send(peer, from + (verb == Verb::ReduceScatter ? peer * block : 0), block);
        if (gives(peer) && gets(comm.rank)) {
            blocks[peer].resize(block);
            exchange.receive(peer, blocks[peer].data(), block);
        }
    }
    if (!exchange.run()) return false;

    if (verb == Verb::Broadcast) {
        memcpy(to, blocks[signature.root].data(), block);
    } else if (verb == Verb::AllGather) {
        for (int peer = 0; peer < comm.ranks; peer++)
            memcpy(to + peer * block, blocks[peer].data(), block);
    } else if (gets(comm.rank)) {
        reduce(signature, blocks, to);
    }
    return true;
}

static void run_group(Communicator &comm, const std::vector<Operation> &group) {
    Exchange messages(comm);
    for (auto &operation : group) {
        size_t bytes = block_bytes(operation);
        if (operation.signature.verb != Verb::Message) {
            if (!run_collective(comm, operation)) return;
        } else if (operation.sends) {
            messages.send(operation.peer, view(operation, operation.from, bytes), bytes);
        } else {
            messages.receive(operation.peer, view(operation, operation.to, bytes), bytes);
        }
    }
    messages.run();
}

static void run_kernel(void *argument) {
    std::unique_ptr<Kernel> kernel(static_cast<Kernel *>(argument));
    Communicator &comm = *kernel->comm;
    // NCCL itself orders one communicator's kernels across streams.
    while (comm.finished < kernel->turn && !comm.aborted) usleep(100);
    if (comm.aborted) return;

    if (occupants[comm.device].exchange(&comm))
        die("kernels of two NCCL communicators ran at once on device %d, which can deadlock",
            comm.device);
    if (kernel->fails) comm.error = ncclRemoteError;
    while ((kernel->fails || kernel->hangs) && !comm.aborted) usleep(1000);
    // Asked again now that await_kernel_exit can see this kernel.
    if (!comm.aborted) run_group(comm, kernel->group);
    occupants[comm.device] = nullptr;
    comm.finished++;
}

void launch(std::shared_ptr<Communicator> comm, std::vector<Operation> group, CUstream stream) {
    if (size_t(comm->device) >= std::size(occupants))
        die("NCCL on device %d is not emulated", comm->device);
    cuCtxPushCurrent(comm->context);
    CUcontext owner;
    bool launched = cuStreamGetCtx(stream, &owner) == CUDA_SUCCESS && owner == comm->context;
    if (launched) {
        bool fails = nccl.failures[EMU_NCCL_FAIL_ASYNC].strikes();
        bool hangs = nccl.failures[EMU_NCCL_FAIL_SILENT].strikes();
        auto kernel = new Kernel{comm, std::move(group), comm->launched++, fails, hangs};
        launched = cuLaunchHostFunc(stream, run_kernel, kernel) == CUDA_SUCCESS;
    }
    cuCtxPopCurrent(nullptr);
    require(launched, "the stream is not on the communicator's device", ncclUnhandledCudaError);
}

void await_kernel_exit(const Communicator &comm) {
    while (comm.launched > 0 && occupants[comm.device] == &comm) usleep(100);
}

} // namespace emu

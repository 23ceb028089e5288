// What runs on the stream. Every collective is one direct exchange: simple, and far from NCCL's
// own schedules, whose order of arithmetic no caller may rely on.
#include <cstring>

#include "exchange.h"

namespace emu {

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

void launch(std::shared_ptr<Communicator> comm, std::vector<Operation> group, CUstream stream,
            bool fails, bool hangs) {
    auto kernel = [=] {
        if (fails) comm->error = ncclRemoteError;
        while ((fails || hangs) && !must_exit(*comm)) usleep(1000);
        if (!must_exit(*comm)) run_group(*comm, group);
    };
    CUresult result =
        in_context_of(*comm, [&] { return launch_in_sequence(comm->kernels, stream, kernel); });
    require(result != CUDA_ERROR_INVALID_HANDLE, "the stream is not on the communicator's device",
            ncclUnhandledCudaError);
    require(result == CUDA_SUCCESS, "the driver refused the launch", ncclUnhandledCudaError);
}

} // namespace emu

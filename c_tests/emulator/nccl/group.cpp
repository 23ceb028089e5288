// The calls that issue operations. One outside any group is a group of its own.
#include <algorithm>
#include <utility>

#include "communicator.h"

namespace emu {

struct Group {
    ncclComm_t comm = nullptr;
    CUstream stream = nullptr;
    std::vector<Operation> operations;
    ncclResult_t refusal = ncclSuccess;
};

static thread_local int depth;
static thread_local Group open_group;

const char *verb_name(Verb verb) {
    static const char *const names[] = {"ncclBroadcast", "ncclReduce",        "ncclAllReduce",
                                        "ncclAllGather", "ncclReduceScatter", "ncclSend/ncclRecv"};
    return names[int(verb)];
}

static ncclResult_t end_group() {
    if (--depth > 0) return ncclSuccess;
    Group group = std::exchange(open_group, {});
    if (group.refusal != ncclSuccess || group.operations.empty()) return group.refusal;
    auto comm = communicator_of(group.comm);
    // Messages have no order relative to the collectives of their group.
    std::stable_partition(group.operations.begin(), group.operations.end(), [](auto &operation) {
        return operation.signature.verb != Verb::Message;
    });
    check_order(*comm, group.operations);
    bool connects = offer_connections(*comm, group.operations);
    bool on_new_thread = !comm->blocking && (connects || nccl_version() >= 22300);
    nccl.counters[EMU_NCCL_DEFERRED_LAUNCHES] += on_new_thread;
    // Counted now: an abort may come before the launch, and must not pass them on to a later call.
    bool fails = nccl.failures[EMU_NCCL_FAIL_ASYNC].strikes();
    bool hangs = nccl.failures[EMU_NCCL_FAIL_SILENT].strikes();
    return perform(comm, on_new_thread, [=] {
        await_connections(*comm, group.operations);
        launch(comm, group.operations, group.stream, fails, hangs);
    });
}

/// NCCL asks on the caller's thread, which so waits for the context lock.
static bool is_captured(const Communicator &comm, CUstream stream) {
    auto status = CU_STREAM_CAPTURE_STATUS_NONE;
    in_context_of(comm, [&] { return cuStreamIsCapturing(stream, &status); });
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static void add_to_group(Operation operation, ncclComm_t handle, CUstream stream) {
    auto comm = communicator_of(handle);
    Signature &signature = operation.signature;
    signature.captured = is_captured(*comm, stream);
    bool message = signature.verb == Verb::Message;
    comm->require_ready();
    require(unsigned(message ? operation.peer : signature.root) < unsigned(comm->ranks),
            "invalid root");
    require(unsigned(signature.type) <= ncclBfloat16, "invalid type");
    require(unsigned(signature.op) <= ncclAvg, "invalid reduction operation");
    nccl.counters[message ? EMU_NCCL_SENDS_AND_RECEIVES : EMU_NCCL_COLLECTIVES]++;
    if (signature.count == 0 && !message) return;

    if (open_group.comm && (open_group.comm != handle || open_group.stream != stream))
        die("a group of several communicators or streams is not emulated");
    open_group.comm = handle;
    open_group.stream = stream;
    open_group.operations.push_back(operation);
}

static ncclResult_t issue(const Operation &operation, ncclComm_t comm, CUstream stream) {
    return call([&] {
        depth++;
        try {
            add_to_group(operation, comm, stream);
        } catch (ncclResult_t refusal) {
            open_group.refusal = refusal;
            end_group();
            return refusal;
        }
        return end_group();
    });
}

} // namespace emu

using namespace emu;

ncclResult_t ncclGroupStart(void) {
    depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void) {
    return call([] {
        require(depth > 0, "ncclGroupEnd: not in a group call", ncclInvalidUsage);
        return end_group();
    });
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
    return issue({{Verb::Broadcast, count, type, ncclSum, root}, from, to}, comm, stream);
}

ncclResult_t ncclReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
    return issue({{Verb::Reduce, count, type, op, root}, from, to}, comm, stream);
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    return issue({{Verb::AllReduce, count, type, op}, from, to}, comm, stream);
}

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
    return issue({{Verb::AllGather, count, type}, from, to}, comm, stream);
}

ncclResult_t ncclReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
    return issue({{Verb::ReduceScatter, count, type, op}, from, to}, comm, stream);
}

ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
    return issue({{Verb::Message, count, type}, from, nullptr, peer, true}, comm, stream);
}

ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    return issue({{Verb::Message, count, type}, nullptr, to, peer, false}, comm, stream);
}

// What the ranks of a communicator share: one sparse file, which starts as zeros.
// Its atomics are all sequentially consistent.
#pragma once

#include "nccl_api.h"
#include "support.h"

namespace emu {

constexpr int most_ranks = 64;

enum class Verb { Broadcast, Reduce, AllReduce, AllGather, ReduceScatter, Message };

/// What two ranks must agree on about an operation.
struct Signature {
    Verb verb;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op = ncclSum;
    int root = 0;
    bool captured = false;
};

/// What one end of a channel has issued.
struct Log {
    static constexpr uint64_t length = 64;
    std::atomic<uint64_t> count;
    Signature entries[length];
    /// Whether this end has called for a message, and so takes part in connecting.
    std::atomic<bool> connects;
};

/// From one rank to another: a queue of bytes, and what each end believes that they are.
struct Channel {
    static constexpr size_t capacity = 1 << 20;
    std::atomic<uint64_t> written, read;
    Log sender, receiver;
    char bytes[capacity];
};

/// What a waiting rank tells those who may wait for it: see stall.h.
struct Pulse {
    std::atomic<Clock::time_point> beat, hope;
};

struct Member {
    std::atomic<int> claims;
    std::atomic<bool> present;
    int ranks, version;
    uint64_t host;
    char gpu[16];
    Pulse kernel, connection;
    /// Whether an abort has ended its kernel amid an exchange.
    std::atomic<bool> has_skipped;
};

struct Board {
    /// Grows whenever bytes move.
    std::atomic<uint64_t> moves;
    Member members[most_ranks];

    static size_t bytes(int ranks) {
        return sizeof(Board) + size_t(ranks) * ranks * sizeof(Channel);
    }
    Channel *channels() { return reinterpret_cast<Channel *>(this + 1); }
};

} // namespace emu

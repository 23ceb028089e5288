// Moves bytes between ranks, from within a kernel.
#pragma once

#include <deque>

#include "communicator.h"

namespace emu {

inline bool must_exit(const Communicator &comm) { return comm.aborted || has_trapped(); }

/// Transfers that all proceed at once, except that those over one channel keep their order.
class Exchange {
    struct Piece {
        char *bytes;
        size_t left;
    };

    Communicator &comm;
    std::vector<std::deque<Piece>> outgoing, incoming;

    bool move(Channel &channel, std::deque<Piece> &pieces, bool sends);

public:
    explicit Exchange(Communicator &comm)
        : comm(comm), outgoing(comm.ranks), incoming(comm.ranks) {}
    void send(int peer, char *bytes, size_t count) { outgoing[peer].push_back({bytes, count}); }
    void receive(int peer, char *bytes, size_t count) { incoming[peer].push_back({bytes, count}); }
    /// Nothing counts as sent until it is received. False if the kernel must exit first.
    bool run();
};

} // namespace emu

#include "exchange.h"

#include <algorithm>
#include <cstring>

#include "stall.h"

namespace emu {

bool Exchange::move(Channel &channel, std::deque<Piece> &pieces, bool sends) {
    if (pieces.empty()) return false;
    Piece &piece = pieces.front();
    auto &position = sends ? channel.written : channel.read;
    size_t queued = channel.written - channel.read, at = position % Channel::capacity;
    size_t bytes =
        std::min({piece.left, sends ? Channel::capacity - queued : queued, Channel::capacity - at});
    if (bytes == 0 && piece.left > 0) return false;
    if (bytes > 0)
        sends ? memcpy(channel.bytes + at, piece.bytes, bytes)
              : memcpy(piece.bytes, channel.bytes + at, bytes);
    position += bytes;
    piece.bytes += bytes;
    if ((piece.left -= bytes) == 0) pieces.pop_front();
    return true;
}

bool Exchange::run() {
    Stall stall(comm, &Member::kernel);
    for (uint64_t moves = comm.board->moves; !must_exit(comm);) {
        uint64_t awaited = 0;
        for (int peer = 0; peer < comm.ranks; peer++) {
            // NCCL's aborted kernel copies nothing more, but still tells its peers that it has.
            if (comm.board->members[peer].has_skipped) continue;
            Channel &out = comm.channel(comm.rank, peer);
            while (move(out, outgoing[peer], true)) comm.board->moves++;
            while (move(comm.channel(peer, comm.rank), incoming[peer], false)) comm.board->moves++;
            if (!outgoing[peer].empty() || !incoming[peer].empty() || out.read != out.written)
                awaited |= uint64_t(1) << peer;
        }
        if (!awaited) return true;

        if (moves != comm.board->moves) stall.restart();
        moves = comm.board->moves;
        if (!stall.pause(awaited))
            die("deadlock: the NCCL kernel of rank %d waits for kernels that wait too, or that "
                "cannot start behind one that does; look at their groups, their order across "
                "communicators, and their streams' hardware queues",
                comm.rank);
    }
    if (!has_trapped()) comm.board->members[comm.rank].has_skipped = true;
    return false;
}

} // namespace emu

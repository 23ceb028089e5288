#include "exchange.h"

#include <signal.h>

#include <algorithm>
#include <cstring>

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

/// Whether all whom this rank waits for, directly or not, are in kernels that wait too. A rank that
/// is late or dead leaves its peers waiting for ever, as it may with NCCL.
bool Exchange::deadlocked() const {
    uint64_t involved = uint64_t(1) << comm.rank;
    for (int pass = 0; pass < comm.ranks; pass++)
        for (int rank = 0; rank < comm.ranks; rank++) {
            if (!(involved >> rank & 1)) continue;
            Member &member = comm.board->members[rank];
            if (!member.waits_for || kill(member.process, 0)) return false;
            involved |= member.waits_for;
        }
    return true;
}

bool Exchange::run() {
    auto &waits_for = comm.board->members[comm.rank].waits_for;
    uint64_t moves = comm.board->moves;
    auto last_move = Clock::now();
    for (unsigned nap = 0; !comm.aborted;) {
        uint64_t awaited = 0;
        for (int peer = 0; peer < comm.ranks; peer++) {
            Channel &out = comm.channel(comm.rank, peer);
            while (move(out, outgoing[peer], true)) comm.board->moves++;
            while (move(comm.channel(peer, comm.rank), incoming[peer], false)) comm.board->moves++;
            if (!outgoing[peer].empty() || !incoming[peer].empty() || out.read != out.written)
                awaited |= uint64_t(1) << peer;
        }
        waits_for = awaited;
        if (!awaited) return true;

        if (moves != comm.board->moves || !deadlocked()) last_move = Clock::now();
        if (Clock::now() - last_move > patience())
            die("deadlock: the NCCL kernel of rank %d waits for kernels that wait too; sends and "
                "receives that depend on each other must share a group",
                comm.rank);
        nap = moves != comm.board->moves ? 20 : std::min(2 * nap + 20, 1000u);
        moves = comm.board->moves;
        usleep(nap);
    }
    waits_for = 0;
    return false;
}

} // namespace emu

#include "stall.h"

#include <algorithm>

namespace emu {

constexpr unsigned longest_nap = 1000;

void Stall::restart() {
    hope = Clock::now();
    nap = 0;
}

void Stall::publish(const Communicator &on) const {
    Pulse &mine = on.board->members[on.rank].*pulse;
    mine.hope = std::max(mine.hope.load(), hope);
    mine.beat = Clock::now();
}

bool Stall::pause(uint64_t awaited) {
    auto now = Clock::now();
    for (int rank = 0; rank < comm.ranks; rank++) {
        if (!(awaited >> rank & 1)) continue;
        const Pulse &theirs = comm.board->members[rank].*pulse;
        hope = std::max(hope, now - theirs.beat.load() > patience() / 2 ? now : theirs.hope.load());
    }
    publish(comm);
    // The device's other kernels may be behind this one, and then cannot speak for themselves.
    if (pulse == &Member::kernel && nap == longest_nap) {
        std::lock_guard guard(nccl.lock);
        for (auto &[handle, other] : nccl.communicators)
            if (other->context == comm.context && is_pending(other->kernels)) publish(*other);
    }
    usleep(nap = std::min(2 * nap + 20, longest_nap));
    return now - hope <= patience();
}

} // namespace emu

// Tells a deadlock from a rank that is late or dead, for which NCCL would wait for ever.
//
// A rank that waits publishes a heartbeat and its hope: the latest time at which something might
// still have ended the wait. A peer with no heartbeat might do so now. One that waits too passes on
// only its own hope, so in a cycle nobody's hope advances.
#pragma once

#include "communicator.h"

namespace emu {

class Stall {
    const Communicator &comm;
    Pulse Member::*pulse;
    Clock::time_point hope = Clock::now();
    unsigned nap = 0;

    void publish(const Communicator &on) const;

public:
    Stall(const Communicator &comm, Pulse Member::*pulse) : comm(comm), pulse(pulse) {}
    /// Something has moved.
    void restart();
    /// Sleeps a little for a bit set of ranks; the lock must be dropped. False on a deadlock.
    bool pause(uint64_t awaited);
};

} // namespace emu

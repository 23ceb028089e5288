// NCCL connects each direction between two ranks at its first message. That takes both hosts, so
// the message cannot be launched until its partner has made the matching call.
#include "stall.h"

namespace emu {

/// The end that issues a message of this rank's, or else the other end.
static Log &end_of(const Communicator &comm, const Operation &message, bool own) {
    Channel &channel = message.sends ? comm.channel(comm.rank, message.peer)
                                     : comm.channel(message.peer, comm.rank);
    return message.sends == own ? channel.sender : channel.receiver;
}

static bool needs_connection(const Communicator &comm, const Operation &operation) {
    return operation.signature.verb == Verb::Message && operation.peer != comm.rank;
}

bool offer_connections(const Communicator &comm, const std::vector<Operation> &group) {
    bool first = false;
    for (auto &operation : group)
        if (needs_connection(comm, operation))
            first |= !end_of(comm, operation, true).connects.exchange(true);
    return first;
}

void await_connections(const Communicator &comm, const std::vector<Operation> &group) {
    for (Stall stall(comm, &Member::connection);;) {
        require(!comm.aborted, "the communicator was aborted", ncclInternalError);
        uint64_t awaited = 0;
        for (auto &operation : group)
            if (needs_connection(comm, operation) && !end_of(comm, operation, false).connects)
                awaited |= uint64_t(1) << operation.peer;
        if (!awaited) return;
        Unlocked unlocked;
        if (!stall.pause(awaited))
            die("deadlock: the first NCCL message of rank %d waits for a partner that waits too; "
                "sends and receives that depend on each other must share a group",
                comm.rank);
    }
}

} // namespace emu

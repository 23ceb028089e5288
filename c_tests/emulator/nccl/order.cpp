// NCCL has no tags: the nth operation that one end of a channel issues meets the nth of the other.
// Each end logs what it issues, and whichever comes second compares. Doing that at the call, not in
// the kernel, also catches the orders that would deadlock.
#include "communicator.h"

namespace emu {

/// Notes how far this process has come with the peer's on the other communicators of its GPU.
static Entry make_entry(const Communicator &comm, const Signature &signature, int peer) {
    Entry entry = {signature, {}};
    size_t used = 0;
    for (auto &[handle, other] : nccl.communicators) {
        if (other.get() == &comm || other->device != comm.device) continue;
        if (other->phase != Communicator::Ready || other->error != ncclSuccess) continue;
        for (int rank = 0; rank < other->ranks && used < std::size(entry.elsewhere); rank++)
            if (other->board->members[rank].process == comm.board->members[peer].process)
                entry.elsewhere[used++] = {other->id(), other->issued[rank]};
    }
    return entry;
}

static std::string describe(const Signature &signature) {
    char text[128];
    snprintf(text, sizeof text, "%s(count %zu, type %d, op %d, root %d)", verb_name(signature.verb),
             signature.count, signature.type, signature.op, signature.root);
    return text;
}

static void compare(const Entry &mine, const Entry &theirs, int rank, int peer) {
    std::string here = describe(mine.signature), there = describe(theirs.signature);
    if (here != there)
        die("ranks issued different NCCL operations: rank %d %s, and rank %d %s", rank,
            here.c_str(), peer, there.c_str());
    for (auto &one : mine.elsewhere)
        for (auto &other : theirs.elsewhere)
            if (one.id && one.id == other.id && one.issued != other.issued)
                die("ranks %d and %d issued %s in different orders across communicators", rank,
                    peer, here.c_str());
}

static void record(const Communicator &comm, const Signature &signature, int peer, bool sends) {
    Channel &channel = sends ? comm.channel(comm.rank, peer) : comm.channel(peer, comm.rank);
    Log &mine = sends ? channel.sender : channel.receiver,
        &theirs = sends ? channel.receiver : channel.sender;
    uint64_t number = mine.count;
    Entry &entry = mine.entries[number % Log::length] = make_entry(comm, signature, peer);
    mine.count++;
    if (theirs.count <= number) return;
    Entry other = theirs.entries[number % Log::length];
    // A peer that is a whole log ahead has overwritten its entry.
    if (theirs.count < number + Log::length) compare(entry, other, comm.rank, peer);
}

void check_order(Communicator &comm, const std::vector<Operation> &group) {
    for (auto &operation : group) {
        bool message = operation.signature.verb == Verb::Message;
        for (int peer = 0; peer < comm.ranks; peer++) {
            if (message ? peer != operation.peer : peer == comm.rank) continue;
            if (!message || operation.sends) record(comm, operation.signature, peer, true);
            if (!message || !operation.sends) record(comm, operation.signature, peer, false);
            comm.issued[peer]++;
        }
    }
}

} // namespace emu

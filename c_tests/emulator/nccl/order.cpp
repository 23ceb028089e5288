// NCCL has no tags: the nth operation that one end of a channel issues meets the nth of the other.
// Each end logs what it issues, and whichever comes second compares.
#include "communicator.h"

namespace emu {

static std::string describe(const Signature &signature) {
    char text[128];
    snprintf(text, sizeof text, "%s(count %zu, type %d, op %d, root %d)%s",
             verb_name(signature.verb), signature.count, signature.type, signature.op,
             signature.root, signature.captured ? " in a capture" : "");
    return text;
}

static void compare(const Signature &mine, const Signature &theirs, int rank, int peer) {
    std::string here = describe(mine), there = describe(theirs);
    if (here != there)
        die("ranks issued different NCCL operations: rank %d %s, and rank %d %s", rank,
            here.c_str(), peer, there.c_str());
}

static void record(const Communicator &comm, const Signature &signature, int peer, bool sends) {
    Channel &channel = sends ? comm.channel(comm.rank, peer) : comm.channel(peer, comm.rank);
    Log &mine = sends ? channel.sender : channel.receiver,
        &theirs = sends ? channel.receiver : channel.sender;
    uint64_t number = mine.count;
    mine.entries[number % Log::length] = signature;
    mine.count++;
    if (theirs.count <= number) return;
    Signature other = theirs.entries[number % Log::length];
    // A peer that is a whole log ahead has overwritten its entry.
    if (theirs.count < number + Log::length) compare(signature, other, comm.rank, peer);
}

void check_order(const Communicator &comm, const std::vector<Operation> &group) {
    for (auto &operation : group) {
        bool message = operation.signature.verb == Verb::Message;
        for (int peer = 0; peer < comm.ranks; peer++) {
            if (message ? peer != operation.peer : peer == comm.rank) continue;
            if (!message || operation.sends) record(comm, operation.signature, peer, true);
            if (!message || !operation.sends) record(comm, operation.signature, peer, false);
        }
    }
}

} // namespace emu

// The program that smpirun starts, as far as it needs SimGrid's C++ interface. The rest is in src/.
// The few declarations are repeated here so that linting needs no SimGrid. A wrong one does not link.

#include <cstddef>
#include <dlfcn.h>
#include <functional>

namespace simgrid::s4u {
class Host;
}
using simgrid::s4u::Host;
enum class SmpiOperation { ISEND, SEND, RECV };
void smpi_register_op_cost_callback(SmpiOperation, const std::function<double(size_t, Host *, Host *)> &);

static bool is_warm;
static unsigned set_ups;

template <typename Function> static Function *original(const char *symbol) {
    return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, symbol));
}

namespace simgrid::smpi {
class Datatype;
class Comm {
  public:
    void init_smp();
};
using Allgather = int(const void *, int, Datatype *, void *, int, Datatype *, Comm *);
Allgather allgather__bruck;

// A selector finds a communicator's hosts on first use. A call in which it does so is not counted.
void Comm::init_smp() {
    set_ups++;
    original<void(Comm *)>("_ZN7simgrid4smpi4Comm8init_smpEv")(this);
}

// It does so by a ring, whose p² messages would take longer to simulate than all that is timed.
int allgather__ring(const void *src, int sent, Datatype *src_type, void *dst, int received, Datatype *dst_type,
                    Comm *comm) {
    static Allgather *ring =
        original<Allgather>("_ZN7simgrid4smpi15allgather__ringEPKviPNS0_8DatatypeEPviS4_PNS0_4CommE");
    return (is_warm ? ring : allgather__bruck)(src, sent, src_type, dst, received, dst_type, comm);
}
} // namespace simgrid::smpi

extern "C" {
void race(int argc, char **argv);

void hooks_find_hosts(simgrid::smpi::Comm *comm) { comm->init_smp(); }

void hooks_end_warm_up() { is_warm = true; }

unsigned hooks_set_ups() { return set_ups; }

// What a send or a receive takes of its rank's core, in seconds.
void hooks_set_overheads(double within_host, double between_hosts) {
    for (auto operation : {SmpiOperation::ISEND, SmpiOperation::SEND, SmpiOperation::RECV}) {
        smpi_register_op_cost_callback(
            operation, [=](size_t, Host *from, Host *to) { return from == to ? within_host : between_hosts; });
    }
}
}

int main(int argc, char **argv) { race(argc, argv); }

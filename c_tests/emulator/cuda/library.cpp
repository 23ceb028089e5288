#include "library.h"

#include "stream.h"

namespace emu {

Sequence new_sequence() { return std::make_shared<Mark>(); }

CUresult launch_in_sequence(Sequence sequence, CUstream on, std::function<void()> kernel) {
    return call([&] {
        auto stream = stream_of(on);
        require(stream->context == current(), CUDA_ERROR_INVALID_HANDLE);
        stream->submit(Work{std::move(kernel), false, sequence});
    });
}

bool is_pending(const Sequence &sequence) {
    std::lock_guard guard(driver.lock);
    return !sequence->reached();
}

CUresult wait_as_free_does(const char *caller) {
    return call([&] { synchronise_device(current(), caller); });
}

} // namespace emu

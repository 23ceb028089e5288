// What the driver offers to the emulator of a library that has kernels of its own.
#pragma once

#include <functional>
#include <memory>

#include "cuda_api.h"

namespace emu {

struct Mark;
/// Kernels that run in the order of their launches, on whatever streams and from graphs too.
using Sequence = std::shared_ptr<Mark>;

#pragma GCC visibility push(default)

Sequence new_sequence();
/// Blocks and fails as cuLaunchKernel does.
CUresult launch_in_sequence(Sequence sequence, CUstream stream, std::function<void()> kernel);
/// Whether a kernel of it has yet to end. This is no driver call, and never blocks.
bool is_pending(const Sequence &sequence);
/// For a running kernel, which must end if another of its context has trapped.
bool has_trapped();
/// Waits for the current device, with the context lock.
CUresult wait_as_free_does(const char *caller);

#pragma GCC visibility pop

} // namespace emu

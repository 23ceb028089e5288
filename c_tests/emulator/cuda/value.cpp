// Stream memory operations: waits for a word, and writes of one.
#include <algorithm>

#include "memory.h"
#include "stream.h"

using namespace emu;

namespace {

struct ValueOperation {
    bool waits;
    Span span;
    uint32_t value;
    unsigned flags;

    ValueOperation(bool waits, CUdeviceptr at, uint32_t value, unsigned flags)
        : waits(waits), value(value), flags(flags) {
        require(setting("EMU_CUDA_STREAM_VALUES", 1), CUDA_ERROR_NOT_SUPPORTED);
        require(flags <= (waits ? CU_STREAM_WAIT_VALUE_NOR : 1));
        span = span_of(at, 4);
        require(at % 4 == 0 && span.allocation && span.allocation->kind != Kind::Managed);
    }

    std::atomic<uint32_t> &word() const {
        return *reinterpret_cast<std::atomic<uint32_t> *>(
            span.bytes(waits ? "cuStreamWaitValue32" : "cuStreamWriteValue32"));
    }

    bool satisfied() const {
        switch (flags) {
        case CU_STREAM_WAIT_VALUE_GEQ: return int32_t(word() - value) >= 0;
        case CU_STREAM_WAIT_VALUE_EQ: return word() == value;
        case CU_STREAM_WAIT_VALUE_AND: return word() & value;
        default: return ~(word() | value);
        }
    }

    void run(CUcontext context) const {
        if (context->trapped) return;
        if (!waits) return word().store(value);
        // Ranks outnumber cores, and whoever is to write the word needs one.
        for (unsigned nap = 10; !context->trapped && !satisfied(); nap = std::min(nap + 10, 1000u))
            usleep(nap);
    }
};

void submit_batch(Stream &stream, const std::vector<ValueOperation> &batch) {
    auto run = [batch, context = stream.context] {
        for (auto &operation : batch) operation.run(context);
    };
    bool waits = std::any_of(batch.begin(), batch.end(), [](auto &each) { return each.waits; });
    stream.submit(Work{run, waits});
}

} // namespace

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr word, uint32_t value, unsigned flags) {
    return call_in_context([&] { submit_batch(*stream_of(stream), {{true, word, value, flags}}); });
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr word, uint32_t value, unsigned flags) {
    return call_in_context(
        [&] { submit_batch(*stream_of(stream), {{false, word, value, flags}}); });
}

CUresult cuStreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams *operations,
                            unsigned flags) {
    return call_in_context([&] {
        require(count > 0 && count < 256 && operations && flags == 0);
        std::vector<ValueOperation> batch;
        for (auto *each = operations; each < operations + count; each++) {
            bool waits = each->operation == CU_STREAM_MEM_OP_WAIT_VALUE_32;
            if (!waits && each->operation != CU_STREAM_MEM_OP_WRITE_VALUE_32)
                die("stream memory operation %d is not emulated", each->operation);
            auto &given = waits ? each->waitValue : each->writeValue;
            batch.emplace_back(waits, given.address, given.value, given.flags);
        }
        submit_batch(*stream_of(stream), batch);
    });
}

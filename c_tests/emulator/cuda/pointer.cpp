// Questions about a pointer.
#include "memory.h"

namespace emu {

template <class T> static void give(void *value, T answer) {
    out(static_cast<T *>(value)) = answer;
}

/// Without an allocation, gives the defaults of plain host memory.
static void describe(void *value, CUpointer_attribute attribute, CUdeviceptr pointer,
                     Allocation *in) {
    const Mapping *mapping = in ? in->mapping_at(pointer) : nullptr;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return give<CUcontext>(value,
                               in && in->kind != Kind::Pool && !mapping ? in->context : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return give<unsigned>(value, !in             ? 0
                                     : in->on_host() ? CU_MEMORYTYPE_HOST
                                                     : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give<CUdeviceptr>(value, in ? pointer : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return give<CUdeviceptr>(value, in && !in->hidden() ? pointer : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return give<unsigned long long>(value, mapping ? mapping->id : in ? in->id : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return give<unsigned>(value, in && in->kind == Kind::Managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return give<int>(value, in ? in->context->ordinal : -2);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return give<unsigned>(value, in && in->kind == Kind::Device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give<CUdeviceptr>(value, in ? in->base : 0);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give<size_t>(value, in ? in->size : 0);
    }
    die("pointer attribute %d is not emulated", attribute);
}

} // namespace emu

using namespace emu;

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr pointer) {
    return call([&] {
        auto allocation = allocation_at(pointer);
        require(allocation != nullptr);
        describe(value, attribute, pointer, allocation.get());
    });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr pointer) {
    return call([&] {
        require(attributes && values);
        auto allocation = allocation_at(pointer);
        for (unsigned i = 0; i < count; i++)
            describe(values[i], attributes[i], pointer, allocation.get());
    });
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *bytes, CUdeviceptr pointer) {
    return call_in_context([&] {
        auto allocation = allocation_at(pointer);
        require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
        const Mapping *mapping = allocation->mapping_at(pointer);
        if (base) *base = mapping ? mapping->base : allocation->base;
        if (bytes) *bytes = mapping ? mapping->size : allocation->size;
    });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pointer, void *host, unsigned flags) {
    return call_in_context([&] {
        auto allocation = allocation_at(address(host));
        require(flags == 0 && allocation && allocation->on_host());
        out(pointer) = address(host);
    });
}

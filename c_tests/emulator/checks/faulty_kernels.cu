// Kernels with the mistakes that the emulator must notice.
using emu::Launch;

extern "C" __global__ void vector_copy_uint32(Launch launch) {
    *static_cast<uint4 *>(launch.into) = *static_cast<const uint4 *>(launch.inputs[0]);
}

extern "C" __global__ void overrun_uint32(Launch launch) {
    static_cast<unsigned *>(launch.into)[launch.count] = 0;
}

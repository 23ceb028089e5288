/* Prints the number of GPUs and the first one's name, which is "emulation" on the emulator. */
#include <stdio.h>

#include "../c_tests/cuda/ee_stream.h"

int main(void)
{
    int count;
    CUdevice device;
    char name[256] = "emulation";
    if (CUDA_CALL(cuInit, 0) != CUDA_SUCCESS) {
        puts("skipped: the CUDA driver finds no GPU");
        return EXIT_SKIPPED;
    }
    CUDA(cuDeviceGetCount, &count);
    CUDA(cuDeviceGet, &device, 0);
    if (!driver_symbol("emu_count"))
        CUDA(cuDeviceGetName, name, sizeof name, device);
    printf("%d %s\n", count, name);
}

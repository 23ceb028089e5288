// Modules and launches. The PTX says only which kernels exist: what runs is the function of the
// same name in a library of kernels that were compiled for the host.
#include "module.h"

#include <dlfcn.h>

#include <cstring>

#include "memory.h"
#include "stream.h"

using namespace emu;

namespace {

struct Function {
    CUmodule module;
    std::string name;
    size_t element_bytes;
    Kernel kernel;
    decltype(&emu_run_grid) run_grid;
};

auto &functions = *new Handles<CUfunction, Function>("a function");

std::string kernel_library() {
    if (const char *path = getenv("EMU_CUDA_KERNELS")) return path;
    Dl_info self;
    dladdr(reinterpret_cast<void *>(kernel_library), &self);
    std::string path = self.dli_fname;
    return path.substr(0, path.rfind('/') + 1) + "libemu_kernels.so";
}

template <class Pointer> Pointer host_symbol(const char *name) {
    static void *library = dlopen(kernel_library().c_str(), RTLD_NOW);
    void *symbol = library ? dlsym(library, name) : nullptr;
    if (!symbol) die("%s was not compiled for the host: %s", name, dlerror());
    return reinterpret_cast<Pointer>(symbol);
}

/// A kernel's name ends in its type, as in `reduce_prod_float32_complex`.
size_t element_bytes(const char *name) {
    const char *bits = strpbrk(name, "123456789");
    if (!bits) die("the name of kernel %s does not give the size of its elements", name);
    return atoi(bits) / 8 * (strstr(name, "_complex") ? 2 : 1);
}

/// The newest `.version` that a CUDA 12 or 13 driver takes, times ten.
int newest_ptx() {
    int major = driver_version() / 1000, minor = driver_version() % 1000 / 10;
    return (major - 4) * 10 + (major == 12 && minor > 5 ? minor - 1 : minor);
}

Module parse(const char *ptx) {
    const char *version = strstr(ptx, ".version"), *target = strstr(ptx, ".target");
    int major, minor, architecture;
    require(version && target, CUDA_ERROR_INVALID_IMAGE);
    require(sscanf(version, ".version %d.%d", &major, &minor) == 2, CUDA_ERROR_INVALID_PTX);
    require(major * 10 + minor <= newest_ptx(), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    require(sscanf(target, ".target sm_%d", &architecture) == 1 && architecture <= 90,
            CUDA_ERROR_INVALID_PTX);

    Module module = {current(), {}};
    const char keyword[] = ".entry ";
    for (const char *at = ptx; (at = strstr(at, keyword));) {
        at += strlen(keyword);
        module.entries[std::string(at, strcspn(at, "( \n"))] = nullptr;
    }
    return module;
}

Span operand(const Function &function, const void *pointer, unsigned long long count,
             CUcontext context) {
    const char *name = function.name.c_str();
    size_t bytes;
    if (__builtin_mul_overflow(count, function.element_bytes, &bytes)) bytes = SIZE_MAX;
    Span span = kernel_span(address(pointer), bytes, name);
    if (span.allocation->hidden() && span.allocation->context != context)
        die("%s touches memory of another device, without peer access", name);
    return span;
}

/// `operands` are `into` and then the inputs.
void run(const Function &function, Launch launch, const std::vector<Span> &operands, Dim3 grid,
         Dim3 block) {
    const char *name = function.name.c_str();
    launch.into = operands[0].bytes(name);
    for (unsigned i = 0; i < launch.n_inputs; i++) launch.inputs[i] = operands[i + 1].bytes(name);
    function.run_grid(name, function.kernel, launch, grid, block);
    for (auto &each : operands) each.bytes(name); // its owner might have freed it meanwhile
    if (!operands[0].allocation->fence_intact())
        die("%s wrote past the end of an allocation", name);
}

} // namespace

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
    return call_in_context([&] {
        require(handle && image);
        auto module = std::make_shared<Module>(parse(static_cast<const char *>(image)));
        synchronise_device(current(), "cuModuleLoadData");
        *handle = driver.modules.add(module);
    });
}

CUresult cuModuleUnload(CUmodule module) {
    return call_in_context([&] {
        synchronise_device(driver.modules[module]->context, "cuModuleUnload");
        driver.modules.remove(module);
    });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
    return call_in_context([&] {
        require(function && name);
        auto module = driver.modules[handle];
        auto entry = module->entries.find(name);
        require(entry != module->entries.end(), CUDA_ERROR_NOT_FOUND);
        if (!entry->second) {
            // Lazy loading, which is the default from CUDA 12.2.
            synchronise_device(module->context, "cuModuleGetFunction");
            entry->second = functions.add(std::make_shared<Function>(
                Function{handle, name, element_bytes(name), host_symbol<Kernel>(name),
                         host_symbol<decltype(&emu_run_grid)>("emu_run_grid")}));
        }
        *function = entry->second;
    });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream on, void **parameters, void **extra) {
    return call([&] {
        auto stream = stream_of(on);
        auto function = functions[handle];
        require(driver.modules[function->module]->context == current() &&
                    stream->context == current(),
                CUDA_ERROR_INVALID_HANDLE);
        Dim3 grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
        require(grid.x - 1 < INT32_MAX && grid.y - 1 < 65535 && grid.z - 1 < 65535);
        require(block.x - 1 < 1024 && block.y - 1 < 1024 && block.z - 1 < 64 &&
                block.x * block.y * block.z <= 1024);
        if (shared_bytes || extra) die("shared memory and `extra` launch options are not emulated");
        require(parameters && parameters[0]);
        Launch launch = *static_cast<Launch *>(parameters[0]);
        if (launch.n_inputs > std::size(launch.inputs))
            die("%s was given %u inputs", function->name.c_str(), launch.n_inputs);
        maybe_fail(EMU_FAIL_LAUNCH, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
        driver.counters[EMU_LAUNCHES]++;
        if (launch.count == 0) return;

        std::vector operands = {operand(*function, launch.into, launch.count, current())};
        for (unsigned i = 0; i < launch.n_inputs; i++)
            operands.push_back(operand(*function, launch.inputs[i], launch.count, current()));
        stream->submit([=] { run(*function, launch, operands, grid, block); });
    });
}

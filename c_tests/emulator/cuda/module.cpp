// Modules and launches. What runs is a library that translate.py made from the module's PTX.
#include "module.h"

#include <dlfcn.h>

#include <cfenv>
#include <cstring>

#include "memory.h"
#include "stream.h"

using namespace emu;

namespace {

struct Function {
    CUmodule module;
    const Kernel *kernel;
};

auto &functions = *new Handles<CUfunction, Function>("a function");

std::string kernel_library() {
    if (const char *path = getenv("EMU_CUDA_KERNELS")) return path;
    Dl_info self;
    dladdr(reinterpret_cast<void *>(kernel_library), &self);
    std::string path = self.dli_fname;
    return path.substr(0, path.rfind('/') + 1) + "libemu_kernels.so";
}

const Program *translation_of(const char *ptx) {
    std::string path = kernel_library();
    void *library = dlopen(path.c_str(), RTLD_NOW);
    auto program = static_cast<const Program *>(library ? dlsym(library, "emu_program") : nullptr);
    if (!program) die("cannot load the translated kernels: %s", dlerror());
    if (strcmp(ptx, program->ptx) != 0)
        die("the module is not the PTX that %s was translated from: build both from one source",
            path.c_str());
    return program;
}

/// The newest `.version` that a CUDA 12 or 13 driver takes, times ten.
int newest_ptx() {
    int major = driver_version() / 1000, minor = driver_version() % 1000 / 10;
    return (major - 4) * 10 + (major == 12 && minor > 5 ? minor - 1 : minor);
}

void check_header(const char *ptx) {
    const char *version = strstr(ptx, ".version"), *target = strstr(ptx, ".target");
    int major, minor, architecture;
    require(version && target, CUDA_ERROR_INVALID_IMAGE);
    require(sscanf(version, ".version %d.%d", &major, &minor) == 2, CUDA_ERROR_INVALID_PTX);
    require(major * 10 + minor <= newest_ptx(), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    require(sscanf(target, ".target sm_%d", &architecture) == 1 && architecture <= 90,
            CUDA_ERROR_INVALID_PTX);
}

/// Backwards, since no kernel may count on the order. Gives false as soon as `body` does.
template <class Body> bool for_each_index(Dim3 &index, Dim3 size, Body body) {
    for (index.z = size.z; index.z--;)
        for (index.y = size.y; index.y--;)
            for (index.x = size.x; index.x--;)
                if (!body()) return false;
    return true;
}

/// A queued kernel. It may touch only the allocations that its parameter pointed into when it was
/// launched, so that an address which is freed and given out again before it runs does not pass.
class Launch final : Thread {
    decltype(Kernel::run) run_thread;
    CUcontext context = current();
    std::vector<uint64_t> words;
    std::set<std::shared_ptr<Allocation>> given;
    std::vector<Span> touched;
    std::vector<Region> touched_regions;

    char *first_touch(uint64_t address, size_t bytes) override {
        for (auto &allocation : given) {
            size_t offset = address - allocation->base;
            if (offset >= allocation->size || bytes > allocation->size - offset) continue;
            if (allocation->hidden() && allocation->context != context)
                die("%s touches memory of another device, without peer access", kernel);
            touched.push_back({allocation, allocation->backing});
            touched_regions.push_back({allocation->base, allocation->size, allocation->backing});
            regions = touched_regions.data();
            regions_end = regions + touched_regions.size();
            return touched.back().bytes(kernel) + offset;
        }
        std::lock_guard guard(driver.lock);
        kernel_span(address, bytes, kernel); // has the better complaint, where it has one
        die("%s strays into an allocation that it was not given, at %#lx", kernel, address);
    }

public:
    Launch(const Kernel &code, const void *argument, Dim3 grid, Dim3 block)
        : run_thread(code.run), words((code.parameter_bytes + 7) / 8) {
        memcpy(words.data(), argument, code.parameter_bytes);
        for (uint64_t word : words)
            if (auto allocation = allocation_at(word)) given.insert(allocation);
        kernel = code.name;
        parameter = reinterpret_cast<const char *>(words.data());
        nctaid = grid;
        ntid = block;
    }

    void run() {
        // A thread inherits its creator's rounding and flushing, and a GPU does not.
        fesetenv(FE_DFL_ENV);
        bool finished = for_each_index(ctaid, nctaid, [&] {
            return for_each_index(tid, ntid, [&] { return run_thread(*this) == Exit::Return; });
        });
        for (auto &each : touched) each.bytes(kernel); // its owner might have freed it meanwhile
        if (!finished) trap();
    }
};

} // namespace

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
    return call_in_context([&] {
        require(handle && image);
        auto ptx = static_cast<const char *>(image);
        check_header(ptx);
        auto module = std::make_shared<Module>(Module{current(), translation_of(ptx)});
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
        const Kernel *kernel = module->program->kernels;
        while (kernel->name && strcmp(kernel->name, name) != 0) kernel++;
        require(kernel->name, CUDA_ERROR_NOT_FOUND);
        CUfunction &loaded = module->functions[kernel];
        if (!loaded) {
            // Lazy loading, which is the default from CUDA 12.2.
            synchronise_device(module->context, "cuModuleGetFunction");
            loaded = functions.add(std::make_shared<Function>(Function{handle, kernel}));
        }
        *function = loaded;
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
        maybe_fail(EMU_FAIL_LAUNCH, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
        driver.counters[EMU_LAUNCHES]++;
        auto launch = std::make_shared<Launch>(*function->kernel, parameters[0], grid, block);
        stream->submit([launch] { launch->run(); });
    });
}

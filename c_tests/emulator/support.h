// What both emulators need: settings, complaints, injected failures and shared memory.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <string>

namespace emu {

using Clock = std::chrono::steady_clock;

/// Ends the process for a mistake that hardware would answer with corruption or a hang.
[[noreturn]] __attribute__((format(printf, 1, 2))) inline void die(const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "GPU emulator, process %d: %s\n", getpid(), text);
    abort();
}

inline long setting(const char *name, long fallback) {
    const char *text = getenv(name);
    if (!text || !*text) return fallback;
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < 0) die("%s=%s is not a whole number", name, text);
    return value;
}

/// How long nothing may move before a wait counts as a deadlock.
inline std::chrono::milliseconds patience() {
    static const std::chrono::milliseconds limit(setting("EMU_DEADLOCK_MS", 20000));
    return limit;
}

/// Mostly nothing, and now and then long enough for the host and other streams to overtake.
inline void dawdle(std::minstd_rand &random) {
    static const long longest = setting("EMU_CUDA_DELAY_US", 200);
    if (longest && random() % 4 == 0) usleep(random() % longest);
}

inline uint64_t host_id() {
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    const char *pretended = getenv("EMU_HOST");
    return std::hash<std::string>()(pretended ? pretended : name);
}

/// Picks the one call that is to fail.
class Countdown {
    std::atomic<long> left;

public:
    Countdown(const char *variable) : left(setting(variable, 0)) {}
    void set(long nth) { left = nth; }
    bool strikes() { return left.fetch_sub(1) == 1; }
};

/// Names an anonymous file to other processes. They reach it through /proc, so they need no common
/// network or /dev/shm, and no crash can leave it behind.
struct SharedFile {
    int32_t process, descriptor;
    uint64_t inode;

    static SharedFile create(const char *name, off_t bytes) {
        int descriptor = memfd_create(name, MFD_CLOEXEC);
        struct stat status;
        if (descriptor < 0 || ftruncate(descriptor, bytes) || fstat(descriptor, &status))
            die("cannot create %s: %m", name);
        return {getpid(), descriptor, status.st_ino};
    }

    /// Null once the owner has closed the file.
    char *map(off_t offset, size_t bytes) const {
        auto path = "/proc/" + std::to_string(process) + "/fd/" + std::to_string(descriptor);
        struct stat status;
        if (stat(path.c_str(), &status) || status.st_ino != inode) return nullptr;
        int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
        if (file < 0) return nullptr;
        void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
        close(file);
        return memory == MAP_FAILED ? nullptr : static_cast<char *>(memory);
    }
};

} // namespace emu

// Linked into a client of libucc.a: the program's own hwloc and Rust library must stay its own.

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <hwloc.h>
#include <string.h>

int other_answer(void);

__attribute__((constructor)) static void use_neighbours(void)
{
    assert(other_answer() == 42);

    Dl_info owner;
    assert(dladdr(hwloc_obj_type_string(HWLOC_OBJ_CORE), &owner));
    assert(strstr(owner.dli_fname, "libhwloc.so"));
}

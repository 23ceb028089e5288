// A client of an installation, compiled as C and as C++. Prints the file that served it.

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <string.h>

#include <ucc/api/uccx.h>

int main(void)
{
    const char *version = ucc_get_version_string();
    Dl_info owner;
    if (strcmp(version, UCC_VERSION_STRING) != 0 || !dladdr(version, &owner))
        return 1;
    puts(owner.dli_fname);
    return 0;
}

/* What the private copy of hwloc sees of its process. build.rs links the two with --wrap, so
 * nothing here affects any other code, another hwloc included. */

#include <stdio.h>
#include <string.h>

extern FILE *__real_stdout, *__real_stderr;
char *__real_getenv(const char *name);

#pragma GCC visibility push(hidden)

/* Debian compiles the archive for executables, so it can only reach variables of its own object. */
FILE *__wrap_stdout, *__wrap_stderr;
const char *__wrap_program_invocation_name = "ucc";

/* Comes before any call of hwloc. A constructor would make loading the library do something. */
void private_hwloc_prepare(void)
{
    __wrap_stdout = __real_stdout;
    __wrap_stderr = __real_stderr;
}

char *__wrap_getenv(const char *name)
{
    /* Plugins only add devices, take most of the time, and would load the shared libhwloc. */
    if (strcmp(name, "HWLOC_PLUGINS_PATH") == 0)
        return "";
    char *value = __real_getenv(name);
    /* The x86 backend moves the calling thread to every processor, to learn what sysfs tells. Any
     * list of components would silence the two variables that replace the machine. */
    if (!value && strcmp(name, "HWLOC_COMPONENTS") == 0 && !__real_getenv("HWLOC_SYNTHETIC") &&
        !__real_getenv("HWLOC_XMLFILE"))
        return "-x86";
    return value;
}

/* udev only names disks. Without a handle, hwloc calls none of the other four. */
void *__wrap_udev_new(void)
{
    return NULL;
}

#define LIKE_UDEV_NEW(name) void *__wrap_##name(void) __attribute__((alias("__wrap_udev_new")))
LIKE_UDEV_NEW(udev_unref);
LIKE_UDEV_NEW(udev_device_new_from_subsystem_sysname);
LIKE_UDEV_NEW(udev_device_get_property_value);
LIKE_UDEV_NEW(udev_device_unref);

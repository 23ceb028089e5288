// Prints everything that a compiler learns about each name in names.inc, which names.awk writes.
// Two sets of headers are interchangeable if this prints the same for both.

#include <ucc/api/ucc.h>

#include <cxxabi.h>
#include <dlfcn.h>
#include <string.h>

#include <type_traits>
#include <typeinfo>

// With every typedef resolved. Asked of a pointer, so that incomplete types and qualifiers count.
template <class T> static const char *type_name()
{
    const char *pointee = typeid(T *).name() + strlen("P");
    return abi::__cxa_demangle(pointee, nullptr, nullptr, nullptr);
}

template <class T> static void value(const char *name, T number)
{
    printf("%s = %lld: %s, %zu bytes", name, (long long)number, type_name<T>(), sizeof number);
    if constexpr (std::is_enum_v<T>)
        printf(", stored as %s", type_name<std::underlying_type_t<T>>());
    puts("");
}

static void value(const char *name, const char *text)
{
    printf("%s = \"%s\"\n", name, strcmp(name, "UCC_GIT_REVISION") ? text : "(any)");
}

// Whether it has C linkage shows in the object file, which refers to it from here.
template <class T> static void function(const char *name, T *address)
{
    static T *volatile keep;
    keep = address;
    printf("%s: %s\n", name, type_name<T>());
}

// `constexpr` shows that it can be a case label.
#define CONSTANT(name, expression) { constexpr auto constant = expression; value(name, constant); }

#define ENUMERATOR(name) CONSTANT(#name, name)
#define MACRO(name) CONSTANT(#name, name)
#define MACRO_1(name) CONSTANT(#name "(1 + 40)", name(1 + 40))
#define MACRO_2(name) CONSTANT(#name "(1 + 2, 3 + 4)", name(1 + 2, 3 + 4))
#define MACRO_EMPTY(name) puts("#define " #name);
#define TAG(tag) printf("%s: %s\n", #tag, type_name<tag>());
#define TYPEDEF(name) printf("typedef %s: %s\n", #name, type_name<name>());
#define FUNCTION(name) function(#name, name);
#define INLINE(name) function("inline " #name, name);
#define SIZE(type) printf("%s: %zu bytes, aligned to %zu\n", #type, sizeof(type), alignof(type));
#define FIELD(type, field)                                                                         \
    printf("%s.%s: at %zu, %zu bytes, %s\n", #type, #field, offsetof(type, field),                 \
           sizeof(((type *)0)->field), type_name<decltype(((type *)0)->field)>());

// Stands in for the library's, to show what the inline ucc_init passes on.
ucc_status_t ucc_init_version(unsigned major, unsigned minor, const ucc_lib_params_t *params,
                              ucc_lib_config_h config, ucc_lib_h *lib)
{
    printf("ucc_init passes %u, %u, %p, %p, %p\n", major, minor, (const void *)params,
           (void *)config, (void *)lib);
    return UCC_ERR_NOT_FOUND;
}

#define FROM(library, name) ((decltype(name) *)dlsym(library, #name))

// The answers that a library gives before it is started.
static void describe_library(void *library)
{
    unsigned major, minor, release;
    FROM(library, ucc_get_version)(&major, &minor, &release);
    printf("version %u %u %u, %s\n", major, minor, release, FROM(library, ucc_get_version_string)());
    for (int status = UCC_ERR_LAST - 1; status < 10; status++)
        printf("status %d: %s\n", status, FROM(library, ucc_status_string)((ucc_status_t)status));
}

int main(int, char **argv)
{
#include "names.inc"

    value("ucc_init(...)", ucc_init((ucc_lib_params_t *)8, (ucc_lib_config_h)16, (ucc_lib_h *)24));
    ucc_coll_req_t request = {UCC_ERR_TIMED_OUT};
    value("ucc_collective_test(...)", ucc_collective_test(&request));

    void *library = dlopen(argv[1], RTLD_LAZY);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    describe_library(library);
}

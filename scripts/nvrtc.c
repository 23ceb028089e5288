/* Compiles CUDA C++ from standard input to PTX on standard output, for scripts/ptx.
 * The first argument is the path of libnvrtc, and the others are its options. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *library;

static void *symbol(const char *name)
{
    void *found = library ? dlsym(library, name) : NULL;
    if (!found) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return found;
}

/* Prints one of a program's texts, for which NVRTC has a pair of calls each. */
static int print(void *program, const char *size_call, const char *text_call, FILE *to)
{
    int (*size_of)(void *, size_t *) = symbol(size_call);
    int (*text_of)(void *, char *) = symbol(text_call);
    size_t size;
    char *text = size_of(program, &size) ? NULL : malloc(size);
    int failed = !text || text_of(program, text) || fputs(text, to) < 0 || fflush(to);
    free(text);
    return failed;
}

int main(int argc, const char **argv)
{
    char *source = NULL;
    size_t room = 0;
    if (argc < 2 || getdelim(&source, &room, '\0', stdin) < 0) {
        fputs("usage: nvrtc LIBNVRTC [OPTION]... <SOURCE >PTX\n", stderr);
        return 2;
    }
    library = dlopen(argv[1], RTLD_NOW);
    int (*create)(void **, const char *, const char *, int, void *, void *) =
        symbol("nvrtcCreateProgram");
    int (*compile)(void *, int, const char **) = symbol("nvrtcCompileProgram");
    void *program;
    if (create(&program, source, "kernels.cu", 0, NULL, NULL))
        return 1;
    int failed = compile(program, argc - 2, argv + 2);
    failed |= print(program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog", stderr);
    return failed || print(program, "nvrtcGetPTXSize", "nvrtcGetPTX", stdout);
}

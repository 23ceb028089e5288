# Turns Rust's archive into LIB/libucc.a, and lists the libraries that it needs in libucc.a.needs.
#   cmake -DRUST_ARCHIVE=... -DLIB=... -DCC=... -DNM=... -DOBJCOPY=... -DAR=... -P archive.cmake
#
# Rust's archive defines its standard library and our private hwloc, which would clash with the
# client's own, or stand in for them. Ours is one object that defines what libucc.so exports.

set(shared "${LIB}/libucc.so.1.0.0")
set(archive "${LIB}/libucc.a")
if(NOT "${shared}" IS_NEWER_THAN "${archive}")
  return()
endif()
set(work "${archive}.parts")
file(REMOVE_RECURSE "${archive}" "${work}")
file(MAKE_DIRECTORY "${work}")
file(WRITE "${archive}.needs" "")

# The shared library is of use without the archive, so a failure only warns.
macro(run)
  execute_process(COMMAND ${ARGV} WORKING_DIRECTORY "${work}"
    OUTPUT_VARIABLE output ERROR_VARIABLE complaints RESULT_VARIABLE failed)
  if(failed)
    message(WARNING "There will be no libucc.a, as ${ARGV0} failed: ${complaints}")
    file(REMOVE_RECURSE "${work}")
    return()
  endif()
endmacro()

run("${NM}" -DP --defined-only "${shared}")
string(REGEX MATCHALL "uccx?_[a-z0-9_]+" exports "${output}")
list(TRANSFORM exports PREPEND "-Wl,-u," OUTPUT_VARIABLE roots)
list(TRANSFORM exports PREPEND "--keep-global-symbol=" OUTPUT_VARIABLE kept)

run("${CC}" -r -nostdlib -Wl,--gc-sections,--strip-debug ${roots} "${RUST_ARCHIVE}" -o ucc.o)
# A linker keeps one of all groups that share a name, and another Rust library has the same names.
# The bitcode is of no use any more, and nm cannot read it.
run("${OBJCOPY}" ${kept} -R .group -R .llvmbc -R .llvmcmd ucc.o)

# What only discarded code asked for stays undefined, and is no longer weak if it was.
run("${NM}" -Pu ucc.o)
string(REGEX REPLACE " [^\n]*" "" undefined "${output}")
file(WRITE "${work}/undefined" "${undefined}")
# Given alone, the second option does nothing.
run("${OBJCOPY}" --discard-locals --strip-unneeded-symbols=undefined ucc.o)

set(needs "-lm -ldl -lpthread -lrt -lutil")
if(undefined MATCHES "hwloc_")
  string(PREPEND needs "-lhwloc ")
endif()
file(WRITE "${archive}.needs" "${needs}\n")
run("${AR}" rcs "${archive}" ucc.o)
file(REMOVE_RECURSE "${work}")

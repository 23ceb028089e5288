# Writes layouts.c and layouts.f90, which print the same if the module matches the headers.
# The input is from c_tests/abi/names.awk. A name that the module lacks does not compile.

BEGIN { FS = "[(), ]+" }

function both(c, fortran) {
    in_c = in_c "printf(" c ");\n"
    in_fortran = in_fortran "print '(*(g0, :, 1x))', " fortran "\n"
}

$1 ~ /^(FUNCTION|INLINE|MACRO_[12])$/ { uses = uses "use ucc, only: " $2 "\n" }

$1 == "MACRO" && $2 ~ /STRING|REVISION/ { both("\"%s\\n\", " $2, $2); next }

$1 == "ENUMERATOR" || $1 == "MACRO" { both("\"" $2 " %lld\\n\", (long long)" $2, "'" $2 "', " $2) }

$1 == "SIZE" {
    c_type = $2 == "struct" ? $2 " " $3 : $2
    type = $2 == "struct" ? $3 "_t" : $2
    variable = "a_" type
    variables = variables "type(" type "), target :: " variable "\n"
    both("\"" type " %zu\\n\", sizeof(" c_type ")", "'" type "', c_sizeof(" variable ")")
}

$1 == "FIELD" {
    field = path = $(NF - 1)
    # Fortran has a union's place and size, but not its members.
    if (field ~ /^(src|dst)(_memh)?\./) next
    if (type == "ucc_ep_map_t" && field ~ /^(strided|array|cb)$/) path = "mapping"
    gsub(/\./, "%", path)
    path = variable "%" path
    both("\"" type "." field " %zu %zu\\n\", offsetof(" c_type ", " field "), sizeof((" c_type " *)0)->" field,
         "'" type "." field "', loc(" path ") - loc(" variable "), sizeof(" path ")")
}

END {
    print "#include <ucc/api/uccx.h>\nint main(void) {\n" in_c "}" > "layouts.c"
    print "use iso_c_binding\nuse ucc\n" uses "implicit none\n" variables in_fortran "end" > "layouts.f90"
}

# Expands typed.in: the lines between "@each" and "@end" once for each type that can be reduced,
# and those between "@ranks" and "@end" once for each rank of array.

BEGIN {
    reducible("int8", "integer(c_int8_t)", "UCC_DT_INT8")
    reducible("int16", "integer(c_int16_t)", "UCC_DT_INT16")
    reducible("int32", "integer(c_int32_t)", "UCC_DT_INT32")
    reducible("int64", "integer(c_int64_t)", "UCC_DT_INT64")
    reducible("real32", "real(c_float)", "UCC_DT_FLOAT32")
    reducible("real64", "real(c_double)", "UCC_DT_FLOAT64")
    reducible("complex32", "complex(c_float_complex)", "UCC_DT_FLOAT32_COMPLEX")
    reducible("complex64", "complex(c_double_complex)", "UCC_DT_FLOAT64_COMPLEX")
    reducible("logical", "logical", "DT_LOGICAL")
}

function reducible(suffix, in_fortran, in_ucc) {
    name[++types] = suffix
    type[types] = in_fortran
    datatype[types] = in_ucc
}

$1 == "@each" || $1 == "@ranks" { repeating = $1; block = ""; next }

$1 == "@end" && repeating == "@ranks" {
    repeating = 0
    colons = ":"
    for (i = 1; i <= 15; i++) {
        text = block
        gsub(/@rank@/, i, text)
        gsub(/@colons@/, colons, text)
        printf "%s", text
        colons = colons ",:"
    }
    next
}

$1 == "@end" {
    repeating = 0
    for (i = 1; i <= types; i++) {
        text = block
        gsub(/@name@/, name[i], text)
        gsub(/@type@/, type[i], text)
        gsub(/@datatype@/, datatype[i], text)
        printf "%s", text
    }
    next
}

repeating { block = block $0 "\n"; next }
{ print }

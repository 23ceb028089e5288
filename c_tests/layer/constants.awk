# Turns the rows of src/mpi/abi.rs into calls of the macros of constants.c.

/^ +MPI_[A-Z0-9_]+ = / {
    name = $1
    sub(/^[^=]*= /, "")
    sub(/( =>.*|;)$/, "")
    split($0, value, ", ")
    if (value[1] !~ /^ompi_/) {
        if (name == "MPI_COMBINER_VALUE_INDEX") print "#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41"
        printf "INTEGER(%s, %s, %s, %s)\n", name, value[1], value[2], value[3]
        if (name == "MPI_COMBINER_VALUE_INDEX") print "#endif"
        next
    }
    gsub(/_/, "", value[2])
    printf "#ifdef %s\nOBJECT(%s, \"%s\", %s, %s)\n#endif\n", name, name, value[1], value[2], value[3]
}

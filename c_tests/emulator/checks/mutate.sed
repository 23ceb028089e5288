# Cuts kernels.ptx down to one kernel that adds, and makes it multiply.
/^\.(version|target|address_size) /p
/^\.visible \.entry reduce_sum_float32\(/,/^\}/ {
    s/^add\.rn\.f32 /mul.rn.f32 /
    p
}

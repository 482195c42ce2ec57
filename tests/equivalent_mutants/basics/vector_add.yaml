"const size_t stride = size_t{gridDim.x} + blockDim.x;": >-
  A shorter stride visits elements more than once, and each visit writes the same sum.
"if (first + 4 < n) {": The last whole group of four then takes the scalar path, which adds the same.

"const size_t stride = size_t{gridDim.x} + blockDim.x;": >-
  A shorter stride visits elements more than once, and each visit writes the same sum.

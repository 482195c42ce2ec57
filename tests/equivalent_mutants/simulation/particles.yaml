"for (int start = 0; start <= n; start += tile_size) {": >-
  The extra tile holds only bodies with no mass, which pull nothing.

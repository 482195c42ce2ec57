"for (int i = threadIdx.x; i <= 80; i += 32) posts[i] = {i < 10 ? running_total : own_total, i};":
  Post 80 belongs to the tile under test, and look_back overwrites it without reading it.

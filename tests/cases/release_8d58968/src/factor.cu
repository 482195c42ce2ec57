__device__ int scaled(int x) { return x * FACTOR + OFFSET; }

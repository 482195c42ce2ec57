// mma, ldmatrix and WMMA on small whole numbers, whose sums are exact in any order.
#include <cuda_bf16.h>
#include <mma.h>

#include <cstdio>
using namespace nvcuda;

__device__ int small(int i) { return (i * 2654435761u >> 13) % 7 - 3; }
template <class T>
__device__ unsigned packed(int i) {
  constexpr int count = 4 / sizeof(T);
  T parts[count];
  for (int k = 0; k < count; ++k) parts[k] = T(float(small(i * count + k)));
  unsigned word;
  memcpy(&word, parts, 4);
  return word;
}
__device__ void show(const char* name, unsigned mine) {
  const unsigned all = __reduce_add_sync(~0u, (mine ^ mine >> 15) * (2 * threadIdx.x + 1));
  if (threadIdx.x == 0) printf("%s %08x\n", name, all);
}
__device__ unsigned mix(const unsigned* words, int count) {
  unsigned digest = 0;
  for (int i = 0; i < count; ++i) digest = (digest ^ digest >> 13 ^ words[i]) * 16777619u;
  return digest;
}

// clang-format off
#define MMA(In, Out, outputs, shape, operands) { \
    unsigned r[10]; \
    for (int i = 0; i < 10; ++i) r[i] = i < 4 ? packed<Out>(threadIdx.x * 10 + i) : packed<In>(threadIdx.x * 10 + i); \
    asm("mma.sync.aligned." shape " " operands ";" : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3]) \
        : "r"(r[4]), "r"(r[5]), "r"(r[6]), "r"(r[7]), "r"(r[8]), "r"(r[9])); \
    show(shape, mix(r, outputs)); }
#define LDMATRIX(count, form, operands) { \
    unsigned r[4] = {}; \
    asm volatile("ldmatrix.sync.aligned.m8n8." form ".shared.b16 " operands ", [%4];" \
        : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3]) : "r"(row) : "memory"); \
    show(form, mix(r, count)); }
// clang-format on

__global__ void raw_instructions() {
#define WIDE "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3}"
#define NARROW "{%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3}"
  MMA(half, float, 4, "m16n8k16.row.col.f32.f16.f16.f32", WIDE)
  MMA(half, float, 4, "m16n8k8.row.col.f32.f16.f16.f32", NARROW)
  MMA(half, half, 2, "m16n8k16.row.col.f16.f16.f16.f16", "{%0,%1}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1}")
  MMA(nv_bfloat16, float, 4, "m16n8k16.row.col.f32.bf16.bf16.f32", WIDE)
  MMA(float, float, 4, "m16n8k8.row.col.f32.tf32.tf32.f32", WIDE)
  MMA(float, float, 4, "m16n8k4.row.col.f32.tf32.tf32.f32", NARROW)
  MMA(signed char, int, 4, "m16n8k32.row.col.s32.s8.s8.s32", WIDE)
  MMA(signed char, int, 4, "m16n8k16.row.col.s32.u8.s8.s32", NARROW)
  MMA(signed char, int, 2, "m8n8k16.row.col.s32.s8.s8.s32", "{%0,%1}, {%4}, {%8}, {%0,%1}")

  __shared__ __align__(16) unsigned short tile[32][8];
  for (int i = 0; i < 8; ++i) tile[threadIdx.x][i] = threadIdx.x * 8 + i;
  __syncwarp();
  const unsigned row = __cvta_generic_to_shared(tile[threadIdx.x * 5 % 32]);
  LDMATRIX(1, "x1", "{%0}")
  LDMATRIX(2, "x2.trans", "{%0,%1}")
  LDMATRIX(4, "x4", "{%0,%1,%2,%3}")
  LDMATRIX(4, "x4.trans", "{%0,%1,%2,%3}")
}

template <int m, int n, int k, class Stored, class In, class Out, class LayoutA, class LayoutB>
__global__ void fragments(wmma::layout_t layout) {
  __shared__ __align__(32) Stored in[2][32 * 32];
  __shared__ __align__(32) Out out[32 * 32];
  for (int i = threadIdx.x; i < 32 * 32; i += 32)
    in[0][i] = float(small(i)), in[1][i] = float(small(i + 5000)), out[i] = float(small(i + 9000));
  __syncwarp();
  wmma::fragment<wmma::matrix_a, m, n, k, In, LayoutA> a;
  wmma::fragment<wmma::matrix_b, m, n, k, In, LayoutB> b;
  wmma::fragment<wmma::accumulator, m, n, k, Out> c;
  wmma::load_matrix_sync(a, in[0], 32);
  wmma::load_matrix_sync(b, in[1], 32);
  wmma::load_matrix_sync(c, out, 32, wmma::mem_row_major);
  wmma::mma_sync(c, a, b, c);
  for (int i = 0; i < c.num_elements; ++i) c.x[i] = c.x[i] + c.x[i];
  wmma::store_matrix_sync(out, c, 32, layout);
  __syncwarp();
  unsigned words[32];
  for (int i = 0; i < 32; ++i) words[i] = int(float(out[threadIdx.x * 32 + i]));
  show("wmma", mix(words, 32));
}

int main() {
  using Row = wmma::row_major;
  using Column = wmma::col_major;
  using Bf16 = nv_bfloat16;
  raw_instructions<<<1, 32>>>();
  fragments<16, 16, 16, half, half, float, Row, Column><<<1, 32>>>(wmma::mem_row_major);
  fragments<32, 8, 16, half, half, half, Column, Row><<<1, 32>>>(wmma::mem_col_major);
  fragments<8, 32, 16, Bf16, Bf16, float, Row, Row><<<1, 32>>>(wmma::mem_row_major);
  fragments<16, 16, 16, Bf16, Bf16, float, Column, Column><<<1, 32>>>(wmma::mem_col_major);
  fragments<16, 16, 8, float, wmma::precision::tf32, float, Row, Row>
      <<<1, 32>>>(wmma::mem_row_major);
  fragments<16, 16, 16, signed char, signed char, int, Row, Column><<<1, 32>>>(wmma::mem_row_major);
  fragments<8, 8, 4, double, double, double, Row, Column><<<1, 32>>>(wmma::mem_row_major);
  return cudaDeviceSynchronize();
}

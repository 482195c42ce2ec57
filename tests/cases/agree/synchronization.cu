// Right ways for threads to wait for each other. None may be taken for a race or a deadlock.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_pipeline.h>

#include <cstdio>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda/semaphore>
#pragma nv_diag_suppress static_var_with_dynamic_init
namespace cg = cooperative_groups;
constexpr int blocks = 4, threads = 96, words = 1024;

__global__ void global_lock(int* m) {
  while (atomicCAS(&m[1], 0, 1)) continue;
  __threadfence();
  m[0] += threadIdx.x;
  __threadfence();
  atomicExch(&m[1], 0);
}

__global__ void shared_lock(int* m) {
  __shared__ int lock, sum;
  if (threadIdx.x == 0) lock = sum = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1)) continue;
  __threadfence_block();
  sum += threadIdx.x;
  __threadfence_block();
  atomicExch(&lock, 0);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(m, sum);
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> semaphore(1);
__global__ void with_semaphore(int* m) {
  if (threadIdx.x % 16) return;
  semaphore.acquire();
  m[0] += blockIdx.x;
  semaphore.release();
}

__global__ void last_block_sums(int* m) {
  __shared__ bool last;
  m[8 + blockIdx.x * threads + threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    last = atomicAdd(&m[1], 1) == blocks - 1;
    __threadfence();
  }
  __syncthreads();
  if (last && threadIdx.x == 5) {
    for (int i = 0; i < blocks * threads; ++i) m[0] += m[8 + i];
    m[1] = 0;
  }
}

__global__ void waits_for_a_later_block(int* m) {
  cuda::atomic_ref<int, cuda::thread_scope_device> turn(m[1]);
  if (threadIdx.x) return;
  while (turn.load(cuda::memory_order_acquire) != blocks - 1 - blockIdx.x) continue;
  m[0] = m[0] * 10 + blockIdx.x;
  turn.store(blocks - blockIdx.x, cuda::memory_order_release);
}

__global__ void compare_and_swap_loop(int* m) {
  for (int old = m[0], assumed = ~old; old != assumed;) old = atomicCAS(m, assumed = old, old + 3);
}

__global__ void everyone_writes_the_same(int* m) {
  __shared__ int found;
  found = 1;
  m[0] = 41 + found;
}

__global__ void whole_grid(int* m) {
  const cg::grid_group grid = cg::this_grid();
  int* values = m + 8;
  int mine = grid.thread_rank();
  for (int step = 0; step < 3; ++step) {
    values[grid.thread_rank()] = mine;
    grid.sync();
    mine += values[(grid.thread_rank() + 100) % grid.size()];
    grid.sync();
  }
  atomicXor(m, mine * mine);
}

__global__ void tiles(int* m) {
  __shared__ int slots[threads];
  const auto eight = cg::tiled_partition<8>(cg::this_thread_block());
  slots[threadIdx.x] = cg::inclusive_scan(eight, int(threadIdx.x));
  eight.sync();
  int sum = cg::reduce(eight, slots[threadIdx.x ^ 7], cg::plus<int>());
  const auto same = cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), threadIdx.x % 3);
  sum += same.shfl(int(threadIdx.x), 1);
  atomicAdd(m, sum);
}

__global__ void named_barriers(int* m) {
  __shared__ int box[32];
  if (threadIdx.x < 32) {
    box[threadIdx.x] = threadIdx.x * 3;
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else if (threadIdx.x >= 64) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    atomicAdd(m, box[95 - threadIdx.x]);
  }
}

__global__ void asynchronous_copies(int* m) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  __shared__ __align__(16) int tile[5][threads];
  const auto block = cg::this_thread_block();
  const int t = threadIdx.x;
  int* source = m + 8 + blockIdx.x * threads;
  source[t] = t * t;
  if (t == 0) init(&barrier, threads);
  block.sync();
  cuda::memcpy_async(block, tile[0], source, cuda::aligned_size_t<16>(sizeof tile[0]), barrier);
  barrier.arrive_and_wait();
  int sum = tile[0][threads - 1 - t];
  cg::memcpy_async(block, tile[1], source, sizeof tile[1]);
  cg::wait(block);
  sum += tile[1][(t + 40) % threads];
  __pipeline_memcpy_async(&tile[2][t], &source[t], 4, t % 2 * 4);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  sum += tile[2][t];
  auto pipeline = cuda::make_pipeline(block, &state);
  for (int step = 0; step < 4; ++step) {
    pipeline.producer_acquire();
    cuda::memcpy_async(block, tile[3 + step % 2], source, sizeof tile[0], pipeline);
    pipeline.producer_commit();
    pipeline.consumer_wait();
    sum += tile[3 + step % 2][(t + step * 33) % threads];
    pipeline.consumer_release();
  }
  atomicAdd(m, sum);
}

#define RUN(kernel) run(#kernel, kernel)
void run(const char* name, void (*kernel)(int*)) {
  int *memory, result = -1;
  cudaMalloc(&memory, words * sizeof(int)), cudaMemset(memory, 0, words * sizeof(int));
  void* arguments[] = {&memory};
  cudaLaunchCooperativeKernel((void*)kernel, blocks, threads, arguments);
  cudaMemcpy(&result, memory, sizeof result, cudaMemcpyDeviceToHost);
  printf("%s %d %s\n", name, result, cudaGetErrorName(cudaFree(memory)));
}

int main() {
  RUN(global_lock), RUN(shared_lock), RUN(with_semaphore), RUN(last_block_sums);
  RUN(waits_for_a_later_block), RUN(compare_and_swap_loop), RUN(everyone_writes_the_same);
  RUN(whole_grid), RUN(tiles), RUN(named_barriers), RUN(asynchronous_copies);
  return cudaGetLastError();
}

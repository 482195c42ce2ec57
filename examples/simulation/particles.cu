// %%
// ---
// summary: Collide two galaxies by adding up the pull of every star on every other.
// order: 30
// prerequisites: [basics/timing, memory/transpose]
// flags: [--ftz=true]
// ---
// # Gravity between all pairs
//
// Every star pulls on every other, so to move $n$ of them one step we must work out $n^2$ forces.
// This is the **n-body problem**. It reads very little data and does a great deal of arithmetic
// with it, which makes it a good way to see how near a kernel can come to a card's top speed.
//
// ```{player} galaxies
// :alt: Two discs of stars, blue and orange, swing past each other and throw out long tails.
// :fps: 10
// :still: 35
// :width: 100%
// Two galaxies meet: {value}`stars:,.0f` bodies, and every pair of them at every step.
// ```

// %% [fold] Includes

#include <array>

#include "arguments.cuh"
#include "device_info.cuh"
#include "expect.cuh"
#include "parallel_for.cuh"
#include "picture.cuh"
#include "random.cuh"
#include "timer.cuh"

// %%
// ## One thread for each body
//
// In units where the constant of gravity is 1, the acceleration of body $i$ is
//
// $$a_i = \sum_j m_j \frac{x_j - x_i}{({|x_j - x_i|}^2 + \varepsilon^2)^{3/2}}.$$
//
// The small *softening* length $\varepsilon$ stops the force from blowing up when two bodies pass
// close by. It also makes a body's pull on itself zero, where it would have been 0/0, so the loop
// needs no test for $j = i$.
//
// A body is a `float4`, with its mass in `w`, so that one 16-byte load fetches it. `rsqrtf` is
// $1/\sqrt{x}$, which the GPU does in one instruction, to nearly full precision.

constexpr float softening = 0.05f;

__host__ __device__ void add_pull(float4 body, float4 other, float3& sum) {
  const float dx = other.x - body.x, dy = other.y - body.y, dz = other.z - body.z;
  const float squared = softening * softening + dx * dx + dy * dy + dz * dz;
#ifdef __CUDA_ARCH__  // defined while compiling for the GPU
  const float inverse = rsqrtf(squared);
#else
  const float inverse = 1 / sqrtf(squared);
#endif
  const float strength = other.w * inverse * (inverse * inverse);
  sum.x += strength * dx;
  sum.y += strength * dy;
  sum.z += strength * dz;
}

__global__ void gravity_direct(const float4* bodies, int n, float3* accelerations) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float3 sum{};
  for (int j = 0; j < n; ++j) add_pull(bodies[i], bodies[j], sum);
  accelerations[i] = sum;
}

// %%
// The pull of $i$ on $j$ mirrors that of $j$ on $i$, and a CPU program would work it out once. Here
// that would have many threads adding to the same body. It is cheaper to do the arithmetic twice,
// and let each thread keep its own sum in registers.
//
// ## Tiles
//
// All threads read the same bodies in the same order, so a block can fetch them together. Each
// thread copies one body into a tile in shared memory, and then each goes through the whole tile.
// All the threads of a warp want the same address, so one read serves them all, with no bank
// conflict.
//
// ```{diagram} particles_tiles
// :alt: A square table of all pairs. One block owns a band of rows, and crosses it tile by tile.
// The table of all pairs is never stored. Each block sums a band of it, from left to right.
// ```

constexpr int tile_size = 512;  // also the threads in a block

__global__ void gravity_tiled(const float4* bodies, int n, float3* accelerations) {
  __shared__ float4 tile[tile_size];
  const int i = blockIdx.x * tile_size + threadIdx.x;
  const float4 mine = i < n ? bodies[i] : float4{};  // a spare thread must stay, and help to load
  float3 sum{};
  for (int start = 0; start < n; start += tile_size) {
    const int j = start + threadIdx.x;
    tile[threadIdx.x] = j < n ? bodies[j] : float4{};  // a body with no mass pulls nothing
    __syncthreads();
#pragma unroll 32
    for (int t = 0; t < tile_size; ++t) add_pull(mine, tile[t], sum);
    __syncthreads();  // nobody may refill the tile until everybody has finished with it
  }
  if (i < n) accelerations[i] = sum;
}

void accelerate(const float4* bodies, int n, float3* accelerations) {
  gravity_tiled<<<lc::ceil_div(n, tile_size), tile_size>>>(bodies, n, accelerations);
  CUDA_CHECK(cudaGetLastError());
}

// %%
// ```{chart} speed
// :x: GFLOP/s, at 20 operations a pair
// :peer: CPU threads; the card's peak
// :format: ,.0f
// The CPU runs the same `add_pull` on all its threads, without vector instructions.
// ```
//
// By custom a pair counts as 20 floating-point operations. On that scale the faster kernel reaches
// {value}`vs_peer:.0%` of the card's peak. The peak assumes that every instruction is a
// multiply-add, which is two operations. A pair takes 14 instructions: six multiply-adds, seven
// more of arithmetic, and a load. On a card such as the H100, where any other instruction displaces
// a multiply-add, that is the time of 28 operations, so this loop cannot score more than 20/28, or
// 71%.
//
// Tiles can gain only so much, because the direct kernel's loads are nearly all served by a cache.
// What counts is the number of instructions. That is why the inner loop is unrolled, so that 32
// pairs share one test and one jump. It is also why we compile with `--ftz=true`, which treats
// numbers below about $10^{-38}$ as zero: otherwise each `rsqrtf` takes three more instructions to
// cope with them.
//
// ## Taking a step
//
// The obvious step, Euler's, moves each body along its velocity and changes the velocity by the old
// acceleration. It always overshoots the curve of an orbit, so the orbit gains energy on every lap.
// **Leapfrog** costs the same: *drift* for half a step, let gravity *kick* the velocity from there,
// and drift for the other half. Its error in the energy wobbles and does not build up.

__global__ void drift(float4* bodies, const float3* velocities, int n, float dt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  bodies[i].x += dt * velocities[i].x;
  bodies[i].y += dt * velocities[i].y;
  bodies[i].z += dt * velocities[i].z;
}

__global__ void kick(float3* velocities, const float3* accelerations, int n, float dt) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  velocities[i].x += dt * accelerations[i].x;
  velocities[i].y += dt * accelerations[i].y;
  velocities[i].z += dt * accelerations[i].z;
}

struct System {
  lc::DeviceBuffer<float4> bodies;
  lc::DeviceBuffer<float3> velocities, accelerations{bodies.size()};

  void leapfrog(float dt) {
    const int n = bodies.size(), blocks = lc::ceil_div(n, 256);
    drift<<<blocks, 256>>>(bodies.data(), velocities.data(), n, dt / 2);
    accelerate(bodies.data(), n, accelerations.data());
    kick<<<blocks, 256>>>(velocities.data(), accelerations.data(), n, dt);
    drift<<<blocks, 256>>>(bodies.data(), velocities.data(), n, dt / 2);
    CUDA_CHECK(cudaGetLastError());
  }
};

// %%
// Moving the bodies is a separate kernel because no body may move while another block is still
// reading it. The state stays on the device from step to step, and comes back only for a picture.
//
// ```{chart} energy
// :x: Time
// :y: Error in the energy (%)
// :peer: Euler
// Two bodies in an oval orbit, with the same time step for both methods.
// ```
//
// Orbits of many bodies are chaotic: a difference in the last bit grows until two correct programs
// disagree completely. So we compare a single set of forces with a CPU, and check long runs by what
// physics says must not change, the momentum and the energy, and by an orbit whose period we know.

// %% [fold] Checks, the galaxies, benchmarks and main

constexpr double pi = 3.14159265358979323846;
using Accelerate = void (*)(const float4*, int, float3*);

void accelerate_directly(const float4* bodies, int n, float3* accelerations) {
  gravity_direct<<<lc::ceil_div(n, 256), 256>>>(bodies, n, accelerations);
  CUDA_CHECK(cudaGetLastError());
}

const std::pair<const char*, Accelerate> kernels[] = {{"direct", accelerate_directly},
                                                      {"tiles", accelerate}};

float uniform(int index, int seed) { return 0.5f + 0.5f * lc::random_value<float>(index, seed); }

std::vector<float4> cloud(int n) {
  std::vector<float4> bodies;
  for (int i = 0; i < n; ++i)
    bodies.push_back({uniform(i, 1), uniform(i, 2), uniform(i, 3), (0.5f + uniform(i, 4)) / n});
  return bodies;
}

double distance(float4 a, float4 b) {
  return std::hypot(std::hypot(1. * a.x - b.x, 1. * a.y - b.y, 1. * a.z - b.z), softening);
}

void check_forces(const char* what, const std::vector<float4>& bodies,
                  const std::vector<float3>& accelerations, size_t stride) {
  std::vector<double> got, want;
  for (size_t i = 0; i < accelerations.size(); i += stride) {
    double x = 0, y = 0, z = 0;
    for (const float4 other : bodies) {
      const double r = distance(bodies[i], other), pull = other.w / (r * r * r);
      x += pull * (other.x - bodies[i].x);
      y += pull * (other.y - bodies[i].y);
      z += pull * (other.z - bodies[i].z);
    }
    got.insert(got.end(), {accelerations[i].x, accelerations[i].y, accelerations[i].z});
    want.insert(want.end(), {x, y, z});
  }
  lc::expect_close(what, got, want, lc::tolerance<float>(bodies.size()));
}

// The energy, then the three parts of the momentum.
std::array<double, 4> conserved(const System& system) {
  const std::vector<float4> bodies = system.bodies.download();
  const std::vector<float3> velocities = system.velocities.download();
  std::array<double, 4> sums{};
  for (size_t i = 0; i < bodies.size(); ++i) {
    const double mass = bodies[i].w, x = velocities[i].x, y = velocities[i].y, z = velocities[i].z;
    sums[0] += mass * (x * x + y * y + z * z) / 2;
    for (size_t j = 0; j < i; ++j) sums[0] -= mass * bodies[j].w / distance(bodies[i], bodies[j]);
    sums[1] += mass * x, sums[2] += mass * y, sums[3] += mass * z;
  }
  return sums;
}

// Two bodies of mass 1/2, one unit apart. At a pace of 1 they go round in a circle.
const float circular_rate = std::pow(1 + softening * softening, -0.75f);
System binary(float pace) {
  const float speed = pace * circular_rate / 2;
  return {lc::DeviceBuffer<float4>({{0.5f, 0, 0, 0.5f}, {-0.5f, 0, 0, 0.5f}}),
          lc::DeviceBuffer(std::vector<float3>{{0, 0.6f * speed, 0.8f * speed},
                                               {0, -0.6f * speed, -0.8f * speed}})};
}

void check_motion(int n, int steps) {
  System pair = binary(1);
  for (int step = 0; step < 24; ++step) pair.leapfrog(pi / 2 / circular_rate / 24);
  const float4 end = pair.bodies.download()[0];
  lc::expect_close("a quarter of an orbit", std::vector{end.x, end.y, end.z},
                   std::vector{0.0, 0.3, 0.4}, 2e-3);

  std::vector<float3> velocities;
  for (const float4 body : cloud(n)) velocities.push_back({0.6f - body.y, body.x, body.x * body.y});
  System system{lc::DeviceBuffer(cloud(n)), lc::DeviceBuffer(velocities)};
  const auto before = conserved(system);
  for (int step = 0; step < steps; ++step) system.leapfrog(0.005f);
  const auto after = conserved(system);
  const double energy = lc::expect_close("energy", after[0], before[0], 1e-3);
  const double momentum = lc::expect_close("momentum", std::vector(after.begin() + 1, after.end()),
                                           std::vector(before.begin() + 1, before.end()), 1e-5);
  std::printf("%d bodies, %d steps: energy drifts by %.1e, momentum by %.1e\n", n, steps, energy,
              momentum);
}

void chart_energy() {
  for (const bool euler : {false, true}) {
    System pair = binary(0.75f);
    const double start = conserved(pair)[0];
    constexpr float dt = 0.02f;
    for (int step = 0; step <= 1000; ++step) {
      const double error = 100 * (conserved(pair)[0] - start) / -start;
      if (step % 5 == 0) lc::point("energy", euler ? "Euler" : "leapfrog", step * dt, error);
      if (!euler) {
        lc::expect("leapfrog keeps the energy", std::abs(error) < 0.2);
        pair.leapfrog(dt);
        continue;
      }
      accelerate(pair.bodies.data(), 2, pair.accelerations.data());
      drift<<<1, 2>>>(pair.bodies.data(), pair.velocities.data(), 2, dt);
      kick<<<1, 2>>>(pair.velocities.data(), pair.accelerations.data(), 2, dt);
    }
  }
}

// Each galaxy is a heavy core with a light disc of stars in circular orbits. Odd bodies are in one.
System two_galaxies(int n) {
  constexpr float core = 1, disc = 0.06f;
  std::vector<float4> bodies;
  std::vector<float3> velocities;
  for (int i = 0; i < n; ++i) {
    const float side = i % 2 ? 1 : -1, tilt = i % 2 ? 0.25f : 0.8f, inside = uniform(i, 5);
    const float r = i < 2 ? 0 : 0.08f + 0.92f * inside, angle = 2 * pi * uniform(i, 6);
    const float speed =
        r * std::sqrt((core + disc * inside) / std::pow(std::hypot(r, softening), 3));
    const float c = std::cos(angle), s = std::sin(angle), lean = std::cos(tilt),
                rise = std::sin(tilt);
    bodies.push_back(
        {side * 1.7f + r * c, r * s * lean, r * s * rise, i < 2 ? core : 2 * disc / n});
    velocities.push_back(
        {side * -0.26f - speed * s, side * 0.375f + speed * c * lean, speed * c * rise});
  }
  return {lc::DeviceBuffer(bodies), lc::DeviceBuffer(velocities)};
}

void film(int n, int frames, int steps_per_frame) {
  constexpr int width = 480, height = 288;
  constexpr float zoom = 56;
  System system = two_galaxies(n);
  std::vector<lc::Rgb> pixels;
  for (int frame = 0; frame < frames; ++frame) {
    std::vector<std::array<float, 2>> stars(width * height);
    const std::vector<float4> bodies = system.bodies.download();
    for (int i = 0; i < n; ++i) {
      const float x = width / 2 + zoom * bodies[i].x, y = height / 2 - zoom * bodies[i].y;
      if (x >= 0 && x < width && y >= 0 && y < height) ++stars[int(y) * width + int(x)][i % 2];
    }
    for (int i = 0; i < 2 * 81; ++i) {  // the cores, which are one body each
      const int dx = i / 2 % 9 - 4, dy = i / 18 - 4;
      const int x = width / 2 + zoom * bodies[i % 2].x + dx,
                y = height / 2 - zoom * bodies[i % 2].y + dy;
      if (dx * dx + dy * dy < 22 && x >= 0 && x < width && y >= 0 && y < height)
        stars[y * width + x] = {9, 9};
    }
    for (const auto& count : stars) {
      const auto glow = [&](int galaxy) {
        return std::round(5 - 5 * std::exp(-0.4f * count[galaxy])) / 5;
      };
      const auto mix = [&](int dark, int first, int second) {
        return static_cast<unsigned char>(
            std::min(255.f, dark + first * glow(0) + second * glow(1)));
      };
      pixels.push_back({mix(6, 150, 340), mix(7, 230, 200), mix(22, 380, 110)});
    }
    for (int step = 0; step < steps_per_frame; ++step) system.leapfrog(0.0125f);
  }
  lc::save_picture("galaxies", pixels, width, height, frames);
  lc::value("stars", n);
}

// Each float unit does one multiply-add a cycle.
double peak_gflops() {
  const int units = lc::compute_capability() <= 80 ? 64 : 128;
  return 2e-6 * units * lc::device_attribute(cudaDevAttrMultiProcessorCount) *
         lc::device_attribute(cudaDevAttrClockRate);
}

void benchmark(int n) {
  const std::vector<float4> host = cloud(n);
  const auto report = [&](const char* label, double rows, double ms) {
    const double rate = lc::giga_per_second(20 * rows * n, ms);
    std::printf("%-25s %7.0f GFLOP/s\n", label, rate);
    lc::bar("speed", label, rate);
    return rate;
  };
  std::vector<float3> some(std::min(n, 1024));  // all of them would take too long
  const auto one_on_cpu = [&](size_t i) {
    float3 sum{};
    for (const float4 other : host) add_pull(host[i], other, sum);
    some[i] = sum;
  };
  report("CPU threads", some.size(),
         lc::time_host_ms([&] { lc::parallel_for(some.size(), one_on_cpu); }, 3));
  check_forces("CPU", host, some, 128);

  const lc::DeviceBuffer<float4> bodies(host);
  lc::DeviceBuffer<float3> out(n);
  double best = 0;
  for (const auto& kernel : kernels) {
    out.fill_bytes(0xff);
    const double ms = lc::time_gpu_ms([&] { kernel.second(bodies.data(), n, out.data()); }, 5);
    check_forces(kernel.first, host, out.download(), n / 16 + 1);
    best = std::max(best, report(kernel.first, n, ms));
  }
  lc::bar("speed", "the card's peak", peak_gflops());
  lc::versus_peer(best, "the card's fp32 peak", peak_gflops(), "GFLOP/s");
}

int main(int argc, char** argv) {
  lc::Arguments arguments(argc, argv);
  const bool quick = arguments.quick();
  const int n = arguments.number<int>("--n", 1 << 18, 1, 1 << 22, "bodies in the benchmark");
  const int stars =
      arguments.number<int>("--stars", quick ? 300 : 24576, 2, 1 << 20, "in the film");
  arguments.done();

  for (const int count : {1, 2, 512, 1100})
    for (const auto& [label, kernel] : kernels) {
      const lc::DeviceBuffer<float4> bodies(cloud(count));
      lc::DeviceBuffer<float3> out(count);
      out.fill_bytes(0xff);
      kernel(bodies.data(), count, out.data());
      check_forces(label, cloud(count), out.download(), 1);
    }
  lc::section("results");
  check_motion(quick ? 260 : 2000, quick ? 10 : 1000);
  film(stars, quick ? 3 : 60, quick ? 2 : 12);
  if (!quick) chart_energy(), benchmark(n);
  std::printf("%zu values are right\n", lc::values_compared());
}

// %%
// ```{output} results
// ```
//
// However fast the kernel, ten times the bodies is a hundred times the work. Simulations of
// millions treat a distant group as one body, with a tree or a grid. When forces reach only a short
// way there is an easier escape, which is the subject of [collisions](collisions.cu).
//
// ## Things to try
//
// 1. Compile without `--ftz=true`. From 17 instructions a pair in place of 14, predict the speed.
// 2. Run with `--n 16384`, and compare the number of blocks with the number of multiprocessors on
//    your card. Would a smaller tile be better there?
// 3. Make one galaxy spin the other way. Long tails form only when stars circle in the same
//    direction as the passing galaxy, and so feel its pull for longer.

// %%
// ---
// summary: Count the colours of a picture, when thousands of threads want the same 256 counters.
// order: 20
// prerequisites: [patterns/reduction]
// ---
// # Histogram
//
// A picture's **histogram** counts how many pixels have each level of red, green and blue, from 0
// to 255. Cameras use it to judge exposure, and editors to repair it.
//
// ```{picture} original
// :alt: Two striped balloons over a mountain lake at dusk.
// ```
//
// We count red, green and blue separately, so the input is an array of bytes and the output is 256
// counters, or **bins**. On a CPU that is `++bins[in[i]]`. What makes it hard on a GPU is that the
// data decides where each thread writes, and thousands of threads want the same few places. So we
// time every kernel twice: on noise, where all levels are equally likely, and on a picture of one
// colour, where every thread wants the same bin. Photos lie in between.

// %% [fold] Includes

#include <array>
#include <cub/device/device_histogram.cuh>
#include <numeric>

#include "arguments.cuh"
#include "device_info.cuh"
#include "expect.cuh"
#include "image_file.cuh"
#include "parallel_for.cuh"
#include "random.cuh"
#include "sample_image.cuh"
#include "timer.cuh"

// %%
// ## Atomics in global memory
//
// Two threads may hit one bin at the same moment, so the increment must be atomic, as in the
// [reduction](../patterns/reduction.cu). Every kernel here adds to `bins`, which must start at 0.

constexpr int levels = 256;
constexpr int block_size = 512;

__global__ void count_global(const uint8_t* in, size_t n, unsigned* bins) {
  const size_t threads = size_t{gridDim.x} * block_size;
  for (size_t i = blockIdx.x * block_size + threadIdx.x; i < n; i += threads)
    atomicAdd(&bins[in[i]], 1);
}

// %%
// Global atomics are carried out in the L2 cache, which all multiprocessors share, and those on one
// address take turns. Even on noise, the whole card crowds onto 1 KiB of that cache, and gets
// through {value}`noise/global atomics:.1f` GB/s. On one colour it manages
// {value}`one_colour/global atomics:.1f` GB/s.
//
// ## Private bins for each block
//
// The cure for a crowded counter is to have more counters. Each block counts into a histogram of
// its own in shared memory, where atomics are fast and other multiprocessors cannot get in the way.
// At the end it adds that to the global one. This is called **privatisation**. We launch only as
// many blocks as the card can run at once, so that few histograms need clearing and merging.

__global__ void count_shared(const uint8_t* in, size_t n, unsigned* bins) {
  __shared__ unsigned counts[levels];
  if (threadIdx.x < levels) counts[threadIdx.x] = 0;
  __syncthreads();
  const size_t threads = size_t{gridDim.x} * block_size;
  for (size_t i = blockIdx.x * block_size + threadIdx.x; i < n; i += threads)
    atomicAdd(&counts[in[i]], 1);
  __syncthreads();
  if (threadIdx.x < levels) atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

// %%
// ## Sixteen bytes at a time
//
// Now the loads are the limit: a whole warp asks for only 32 bytes, and then waits. A vector load
// of a `uint4`, four 32-bit words, brings a thread 16 pixels at once. The second loop takes the
// last few bytes, or all of them if the array does not start at a multiple of 16.

// Calls `visit(byte)` for this thread's share of the array.
template <class Visit>
__device__ void for_each_byte(const uint8_t* in, size_t n, Visit visit) {
  const size_t first = blockIdx.x * block_size + threadIdx.x;
  const size_t threads = size_t{gridDim.x} * block_size;
  const size_t vectors = reinterpret_cast<uintptr_t>(in) % 16 == 0 ? n / 16 : 0;
  for (size_t i = first; i < vectors; i += threads) {
    const uint4 vector = reinterpret_cast<const uint4*>(in)[i];
    const unsigned words[] = {vector.x, vector.y, vector.z, vector.w};
    for (const unsigned word : words)
      for (int shift = 0; shift < 32; shift += 8) visit((word >> shift) & 0xff);
  }
  for (size_t i = 16 * vectors + first; i < n; i += threads) visit(in[i]);
}

__global__ void count_vectors(const uint8_t* in, size_t n, unsigned* bins) {
  __shared__ unsigned counts[levels];
  if (threadIdx.x < levels) counts[threadIdx.x] = 0;
  __syncthreads();
  for_each_byte(in, n, [&](unsigned level) { atomicAdd(&counts[level], 1); });
  __syncthreads();
  if (threadIdx.x < levels) atomicAdd(&bins[threadIdx.x], counts[threadIdx.x]);
}

// %%
// ## Private bins for each lane
//
// The wider loads give {value}`noise/vector loads:,.0f` GB/s on noise, and
// {value}`one_colour/vector loads:,.0f` GB/s on one colour. The case that looked worst need not be:
// recent cards merge a warp's increments of one shared address into a single addition.
//
// Noise suffers from the **bank conflicts** that we met in the [transpose](../memory/transpose.cu).
// Shared memory has 32 banks, each serving one word at a time, and bin `level` is in bank
// `level % 32`. When 32 lanes pick banks at random, the busiest bank is usually asked for three or
// four different words, and the whole warp waits for it.
//
// We cannot choose the levels, but we can choose the layout. Keep 32 copies of each bin side by
// side, and let each lane use its own. Now lane 5 always lands in bank 5, whatever the picture. The
// additions are still atomic, because every warp of the block has a lane 5.
//
// ```{diagram} histogram_banks
// :alt: With one copy of the bins, lanes collide in a bank. With a copy for each lane, they cannot.
//
// The same four pixels counted both ways, drawn with four lanes and four banks. A cell shows the
// level that it counts.
// ```

__global__ void count_by_lane(const uint8_t* in, size_t n, unsigned* bins) {
  __shared__ unsigned counts[levels][32];
  const int lane = threadIdx.x % 32;
  for (int level = threadIdx.x / 32; level < levels; level += block_size / 32)
    counts[level][lane] = 0;
  __syncthreads();
  for_each_byte(in, n, [&](unsigned level) { atomicAdd(&counts[level][lane], 1); });
  __syncthreads();
  if (threadIdx.x >= levels) return;
  unsigned total = 0;  // each lane starts at its own copy, to keep to different banks here too
  for (int copy = 0; copy < 32; ++copy) total += counts[threadIdx.x][(lane + copy) % 32];
  atomicAdd(&bins[threadIdx.x], total);
}

// %%
// The copies take 32 KiB of shared memory, which can limit how many blocks fit on a multiprocessor.
// `cudaOccupancyMaxActiveBlocksPerMultiprocessor` works that number out for the card at hand.

// Fills 256 `bins`. Both arrays are on the device, and no level may occur 2^32 times.
void histogram(const uint8_t* in, size_t n, unsigned* bins,
               decltype(count_by_lane)* kernel = count_by_lane) {
  int each = 0;
  CUDA_CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, block_size, 0));
  const size_t at_once = each * lc::device_attribute(cudaDevAttrMultiProcessorCount);
  const size_t blocks = std::clamp<size_t>(lc::ceil_div(n, 32 * block_size), 1, at_once);
  CUDA_CHECK(cudaMemsetAsync(bins, 0, levels * sizeof(unsigned)));
  kernel<<<blocks, block_size>>>(in, n, bins);
  CUDA_CHECK(cudaGetLastError());
}

// %%
// ## In real work: CUB
//
// `cub::DeviceHistogram` takes any number of bins over any range, and its `MultiHistogramEven`
// counts interleaved colours in one pass. It asks for the number of boundaries, one more than bins.

void histogram_with_cub(const uint8_t* in, int n, unsigned* bins, lc::DeviceBuffer<char>& scratch) {
  const auto call = [&](void* memory, size_t& bytes) {
    CUDA_CHECK(cub::DeviceHistogram::HistogramEven(memory, bytes, in, bins, levels + 1, 0, 256, n));
  };
  size_t bytes = 0;
  call(nullptr, bytes);
  if (bytes > scratch.size()) scratch = lc::DeviceBuffer<char>(bytes);
  call(scratch.data(), bytes);
}

// %%
// ## Results
//
// ```{chart} noise
// :x: GB/s on noise
// :peer: CUB
// ```
//
// ```{chart} one_colour
// :x: GB/s on one colour
// :peer: CUB
// ```
//
// On noise, our last kernel runs at {value}`vs_peer:.2f` times the speed of CUB, and its own speed
// hardly depends on the picture. It can afford 32 copies because it handles just one case, 256
// bins. With thousands of bins they would not fit.
//
// ## A use: equalising a picture
//
// ```{interactive-chart} colours
// :x: level
// :y: pixels
//
// The histogram of the picture at the top of the page. It is dark, so most pixels are on the left.
// ```
//
// **Equalising** spreads crowded levels apart. It replaces each level by its rank: a level that is
// brighter than half of the picture becomes mid-grey. The ranks are running totals of the
// histogram, a [scan](../patterns/scan.cu) so short that the CPU may as well do it. One table
// serves all three colours, so that grey stays grey.

constexpr std::array colours = {&lc::Rgb::r, &lc::Rgb::g, &lc::Rgb::b};
using ColourHistogram = std::array<std::vector<unsigned>, 3>;

ColourHistogram colour_histogram(const lc::Image& image) {
  ColourHistogram counts;
  lc::DeviceBuffer<unsigned> bins(levels);
  for (int c = 0; c < 3; ++c) {
    const lc::DeviceBuffer<uint8_t> bytes(lc::channel<uint8_t>(image, colours[c]));
    histogram(bytes.data(), bytes.size(), bins.data());
    counts[c] = bins.download();
  }
  return counts;
}

lc::Image equalise(lc::Image image, const ColourHistogram& counts) {
  uint8_t table[levels];
  size_t darker = 0;
  for (int level = 0; level < levels; ++level) {
    const size_t here = counts[0][level] + counts[1][level] + counts[2][level];
    table[level] = 255 * (darker + here / 2) / (3 * image.pixels.size());
    darker += here;
  }
  for (lc::Rgb& pixel : image.pixels) pixel = {table[pixel.r], table[pixel.g], table[pixel.b]};
  return image;
}

// %%
// ```{picture} equalised
// :alt: The same scene, brighter, with the trees and the far shore easier to tell apart.
// ```
//
// ```{output} picture
// ```
//
// To count and equalise a PNG or JPEG of your own:
//
// ```console
// $ litcuda run examples/images/histogram.cu -- --input photo.jpg --output equalised.png
// ```

// %% [fold] Checks, benchmark and main

// Calls `visit(name, launch)` for each way to count `in` into `bins`.
template <class Visit>
void for_each_method(const uint8_t* in, unsigned* bins, Visit visit) {
  lc::DeviceBuffer<char> scratch;
  visit("global atomics", [&](size_t n) { histogram(in, n, bins, count_global); });
  visit("shared bins", [&](size_t n) { histogram(in, n, bins, count_shared); });
  visit("vector loads", [&](size_t n) { histogram(in, n, bins, count_vectors); });
  visit("bins by lane", [&](size_t n) { histogram(in, n, bins, count_by_lane); });
  visit("CUB", [&](size_t n) { histogram_with_cub(in, n, bins, scratch); });
}

template <class ByteAt>
std::vector<unsigned> count_on_host(size_t n, ByteAt byte_at) {
  std::vector<std::array<unsigned, levels>> parts(lc::ceil_div(n, 1 << 22));
  lc::parallel_for(parts.size(), [&](size_t part) {
    for (size_t i = part << 22; i < std::min(n, (part + 1) << 22); ++i) ++parts[part][byte_at(i)];
  });
  std::vector<unsigned> bins(levels);
  for (const auto& part : parts)
    for (int level = 0; level < levels; ++level) bins[level] += part[level];
  return bins;
}

// Counts all but the first `skip` bytes.
void check(const std::vector<uint8_t>& bytes, size_t skip = 0) {
  const size_t n = bytes.size() - skip;
  const auto want = count_on_host(n, [&](size_t i) { return bytes[skip + i]; });
  const lc::DeviceBuffer<uint8_t> in(bytes);
  lc::DeviceBuffer<unsigned> bins(levels);
  for_each_method(in.data() + skip, bins.data(), [&](const char* name, auto launch) {
    bins.fill_bytes(0xff);
    launch(n);
    lc::expect_equal(name + (" of " + std::to_string(n)), bins.download(), want);
  });
}

void benchmark(size_t n, bool noise) {
  auto in = lc::random_buffer<uint8_t>(n, 2);
  if (!noise) in.fill_bytes(77);
  const auto byte_at = [=](size_t i) { return noise ? lc::random_value<uint8_t>(i, 2) : 77; };
  const auto want = count_on_host(n, byte_at);
  lc::DeviceBuffer<unsigned> bins(levels);
  double ours = 0;
  std::printf("%zu bytes of %s\n", n, noise ? "noise" : "one colour");
  for_each_method(in.data(), bins.data(), [&](const std::string& name, auto launch) {
    const bool slow = name == "global atomics";
    const size_t count = slow ? n / 16 : n;
    bins.fill_bytes(0xff);
    const double ms = lc::time_gpu_ms([&] { launch(count); }, slow ? 3 : 15);
    lc::expect_equal(name, bins.download(), slow ? count_on_host(count, byte_at) : want);
    const double speed = lc::giga_per_second(count, ms);
    std::printf("  %-15s %7.1f GB/s%s\n", name.c_str(), speed, slow ? " (on a sixteenth)" : "");
    lc::bar(noise ? "noise" : "one_colour", name, speed);
    if (name == "bins by lane") ours = speed;
    if (name == "CUB" && noise) lc::versus_peer(ours, "cub::DeviceHistogram", speed, "GB/s");
  });
}

void describe(const lc::Image& image, const ColourHistogram& counts) {
  lc::section("picture");
  std::printf("%d x %d pixels\n", image.width, image.height);
  for (int c = 0; c < 3; ++c) {
    const char* name = std::array{"red", "green", "blue"}[c];
    const auto level_at = [&](size_t i) { return image.pixels[i].*colours[c]; };
    lc::expect_equal(name, counts[c], count_on_host(image.pixels.size(), level_at));
    const auto peak = std::max_element(counts[c].begin(), counts[c].end());
    std::printf("%-5s is most often %3td, in %u pixels\n", name, peak - counts[c].begin(), *peak);
    for (int level = 0; level < levels; ++level)
      lc::point("colours", name, level, counts[c][level]);
  }
}

int main(int argc, char** argv) {
  lc::Arguments arguments(argc, argv);
  const std::string input = arguments.text("--input", "", "a PNG or JPEG to count and equalise");
  const std::string output = arguments.text("--output", "equalised.png", "the PNG to write");
  arguments.done();

  const lc::Image image = input.empty() ? lc::sample_image() : lc::read_image(input);
  const ColourHistogram counts = colour_histogram(image);
  describe(image, counts);
  const lc::Image equalised = equalise(image, counts);
  lc::write_png(output, equalised);
  std::printf("equalised into %s\n", output.c_str());
  if (!input.empty()) return 0;
  lc::save_picture("original", image.pixels, image.width, image.height);
  lc::save_picture("equalised", equalised.pixels, image.width, image.height);

  for (const size_t n : {1, 16, 527, 100'003}) check(lc::random_vector<uint8_t>(n, 1));
  check(lc::random_vector<uint8_t>(20'000, 1), 3);  // not aligned for uint4
  check(std::vector<uint8_t>(70'001, 255));
  lc::section("checks");
  std::printf("%zu counts are exact\n", lc::values_compared());
  if (arguments.quick()) return 0;
  lc::section("speed");
  for (const bool noise : {true, false}) benchmark(lc::shrink_to_fit(size_t{1} << 30, 1), noise);
}

// %%
// Global atomics are so slow that the benchmark gives them a sixteenth of the array.
//
// ```{output} speed
// :fold: The figures, as the program prints them
// ```
//
// ```{output} checks
// ```
//
// ## Things to try
//
// - Keep 16 or 8 copies of each bin instead of 32. How much speed does the saved memory cost?
// - Fill the input with multiples of 32, which all share a bank. Which kernels notice?
// - Move the last loop of `equalise` into a kernel. Where should the table live?

/// @file
/// Saves pixels as a PPM file, which needs no library. litcuda turns it into a PNG for the page.
#pragma once

#include <cuda_runtime.h>

#include <fstream>
#include <string>
#include <vector>

#include "report.cuh"

namespace lc {

/// One pixel.
struct Rgb {
  unsigned char r;  ///< red
  unsigned char g;  ///< green
  unsigned char b;  ///< blue
};

/// A colour for `t` from 0 to 1: dark blue through magenta and orange to pale yellow, rising
/// steadily in lightness. Values outside the range, and NaN, get the colour of an end.
__host__ __device__ inline Rgb heat_colour(float t) {
  constexpr float stops[5][3] = {
      {12, 10, 52}, {88, 28, 128}, {190, 54, 108}, {246, 140, 58}, {253, 246, 186}};
  const float position = fminf(fmaxf(t, 0.f), 1.f) * 4;
  const int below = position < 3 ? static_cast<int>(position) : 3;
  unsigned char mixed[3];
  for (int c = 0; c < 3; ++c)
    mixed[c] = static_cast<unsigned char>(
        stops[below][c] + (position - below) * (stops[below + 1][c] - stops[below][c]) + 0.5f);
  return {mixed[0], mixed[1], mixed[2]};
}

/// Writes `NAME.ppm` in the current folder, for the `picture` directive. `pixels` runs row by row
/// from the top left. Several frames, one after the other, make an animation.
inline void save_picture(const std::string& name, const std::vector<Rgb>& pixels, size_t width,
                         size_t height, size_t frames = 1) {
  if (pixels.empty() || pixels.size() != width * height * frames)
    fail("picture %s has %zu pixels, not %zu frames of %zu x %zu", name.c_str(), pixels.size(),
         frames, width, height);
  const std::string path = name + ".ppm";
  std::ofstream file(path, std::ios::binary);
  file << "P6\n" << width << ' ' << height * frames << "\n255\n";
  file.write(reinterpret_cast<const char*>(pixels.data()),
             static_cast<std::streamsize>(pixels.size() * sizeof(Rgb)));
  if (!file.flush()) fail("cannot write %s", path.c_str());
  detail::report("picture",
                 {{"name", name}, {"file", path}, {"frames", static_cast<double>(frames)}});
}

}  // namespace lc

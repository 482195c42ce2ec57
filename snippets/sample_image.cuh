/// @file
/// Draws a picture to try image filters on, with gradients, sharp edges and fine detail.
#pragma once

#include <algorithm>
#include <cmath>

#include "image_file.cuh"

namespace lc {

/// @cond
// The scene is 1 high, and y runs downwards.
namespace detail::scene {

struct Colour {
  float r, g, b;
};

constexpr float shore = 0.72f;

inline Colour mix(Colour from, Colour to, float share) {
  const float t = std::clamp(share, 0.f, 1.f);
  return {from.r + t * (to.r - from.r), from.g + t * (to.g - from.g), from.b + t * (to.b - from.b)};
}

// A fixed random number from 0 to 1 for each cell.
inline float chance(int cell) {
  unsigned bits = static_cast<unsigned>(cell) * 0x9e3779b1u + 0x7f4a7c15u;
  bits = (bits ^ (bits >> 15)) * 0x85ebca6bu;
  return static_cast<float>((bits ^ (bits >> 13)) & 0xffff) / 0xffff;
}

// A jagged line from 0 to 1: zigzags, each half as high and twice as dense as the last.
inline float ridge(float x, int seed) {
  float height = 0;
  for (float scale = 2; scale < 64; scale *= 2, seed += 1000) {
    const int cell = static_cast<int>(x * scale);
    const float left = chance(seed + cell), right = chance(seed + cell + 1);
    height += (left + (right - left) * (x * scale - cell)) / scale;
  }
  return height;
}

inline Colour sky(float x, float y) {
  const float from_sun = std::hypot(x - 1.12f, y - 0.41f);
  if (from_sun < 0.07f) return {255, 244, 205};
  Colour colour = mix({10, 18, 58}, {74, 48, 112}, y / 0.3f);
  colour = mix(colour, {226, 96, 84}, (y - 0.22f) / 0.36f);
  colour = mix(colour, {255, 190, 100}, std::exp(-8 * (from_sun - 0.06f)));
  const float u = x * 28, v = y * 28;
  const int cell = static_cast<int>(u) + 100 * static_cast<int>(v);
  const float from_star = std::hypot(std::fmod(u, 1.f) - 0.1f - 0.8f * chance(cell),
                                     std::fmod(v, 1.f) - 0.1f - 0.8f * chance(cell + 5000));
  const bool star = from_star < 0.14f * chance(cell + 9000) - 0.05f;
  return star ? mix(colour, {255, 255, 255}, 1.3f - 4 * y) : colour;
}

// Paints a balloon over `behind`. The origin is the balloon's centre, and its radius is 1.
inline Colour balloon(float x, float y, Colour behind) {
  constexpr Colour stripes[] = {{226, 52, 60}, {255, 236, 200}, {20, 160, 160}, {255, 190, 40}};
  if (std::abs(x) > 1 || y < -1 || y > 1.85f) return behind;
  if (y > 1.6f) return std::abs(x) < 0.15f ? Colour{196, 130, 66} : behind;
  if (y > 1.3f) {
    const bool rope = std::abs(std::abs(x) - 0.56f + 0.27f * y) < 0.015f;
    return rope ? Colour{240, 220, 190} : behind;
  }
  const float half_width = y < 0.66f ? std::sqrt(1 - y * y) : 1.31f - 0.847f * y;
  if (std::abs(x) >= half_width) return behind;
  const int stripe = static_cast<int>(4 * std::acos(x / half_width));
  return mix(stripes[stripe % 4], {30, 20, 60}, 0.18f - 0.3f * x + 0.1f * y);
}

inline Colour above_water(float x, float y) {
  constexpr Colour ranges[] = {{120, 62, 116}, {62, 48, 104}, {26, 40, 76}};
  Colour colour = sky(x, y);
  for (int i = 0; i < 3 && y > 0.25f; ++i) {
    const float depth = y - (0.6f + 0.055f * i) + (0.3f - 0.05f * i) * ridge(x * 2, 37 * i + 11);
    if (depth > 0) colour = mix(ranges[i], {190, 104, 124}, depth * (2.f - 0.5f * i));
  }
  for (int tree = static_cast<int>(x * 45) - 2; tree <= x * 45 + 2 && y > 0.45f; ++tree) {
    const float trunk = (tree + chance(tree)) / 45, from_gap = std::abs(trunk - 1.08f);
    const float depth = y - shore + (0.08f + 0.13f * chance(tree + 300)) * (from_gap - 0.15f);
    if (std::abs(x - trunk) < depth * (0.14f + 0.13f * std::fmod(depth * 70, 1.f)))
      colour = mix({6, 24, 32}, {16, 66, 60}, chance(tree + 700));
  }
  colour = balloon((x - 1.45f) / 0.05f, (y - 0.2f) / 0.05f, colour);
  return balloon((x - 0.44f) / 0.15f, (y - 0.23f) / 0.15f, colour);
}

inline Colour colour_at(float x, float y) {
  if (y < shore) return above_water(x, y);
  const float depth = y - shore, ripple = std::sin(180 * std::sqrt(depth));
  const Colour mirrored = above_water(std::abs(x + 0.07f * depth * ripple), shore - 1.5f * depth);
  return mix(mirrored, {10, 44, 78}, 0.25f + depth);
}

}  // namespace detail::scene
/// @endcond

/// Balloons over a mountain lake at dusk, drawn on the CPU. It looks best at 5 wide to 3 high.
inline Image sample_image(int width = 560, int height = 336) {
  Image image{width, height, {}};
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x) {
      detail::scene::Colour mean{};
      for (int i = 0; i < 5; ++i) {  // five points in each pixel smooth the edges
        const float u = x + (i + 0.5f) / 5, v = y + (2 * i % 5 + 0.5f) / 5;
        mean = mix(mean, detail::scene::colour_at(u / height, v / height), 1.f / (i + 1));
      }
      const auto byte = [](float level) { return static_cast<unsigned char>(level + 0.5f); };
      image.pixels.push_back({byte(mean.r), byte(mean.g), byte(mean.b)});
    }
  return image;
}

}  // namespace lc

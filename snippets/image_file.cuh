/// @file
/// Reads PNG and JPEG files and writes PNG files, through [stb](https://github.com/nothings/stb).
///
/// stb is all headers, so there is nothing to link: on Debian and Ubuntu, `apt install libstb-dev`.
/// It is not hardened against hostile files. Use it on your own pictures.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "fail.cuh"
#include "picture.cuh"

#if !__has_include(<stb/stb_image.h>)
#error "image_file.cuh needs the stb headers: apt install libstb-dev"
#endif

/// @cond
#define STB_IMAGE_STATIC
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_SIMD
#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
/// @endcond
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

namespace lc {

/// A colour picture in host memory.
struct Image {
  int width = 0;            ///< pixels in a row
  int height = 0;           ///< rows
  std::vector<Rgb> pixels;  ///< row by row from the top left
};

/// One colour of every pixel, such as `&lc::Rgb::g`, as an array of `T` from 0 to 255.
template <class T>
std::vector<T> channel(const Image& image, unsigned char Rgb::* colour) {
  std::vector<T> values(image.pixels.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = image.pixels[i].*colour;
  return values;
}

/// @cond
namespace detail {

// The unsigned number in `size` bytes at `offset`, or 0 if they lie past the end.
inline size_t number_at(std::string_view bytes, size_t offset, size_t size, bool big_end = true) {
  if (offset + size > bytes.size()) return 0;
  size_t number = 0;
  for (size_t i = 0; i < size; ++i)
    number = number << 8 | static_cast<uint8_t>(bytes[offset + (big_end ? i : size - 1 - i)]);
  return number;
}

// stb skips the checksums, and would turn some damaged files into wrong pixels.
inline bool png_is_whole(std::string_view file) {
  for (size_t chunk = 8; chunk + 12 <= file.size();) {
    const std::string_view body = file.substr(chunk + 4, 4 + number_at(file, chunk, 4));
    uint32_t crc = ~0u;
    for (const unsigned char byte : body) {
      crc ^= byte;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xedb88320 : 0);
    }
    chunk += 8 + body.size();
    if (~crc != number_at(file, chunk - 4, 4)) return false;
    if (body == "IEND") return true;
  }
  return false;
}

// A JPEG has no checksum, but one that was cut short has no end marker after its first scan.
// A camera stores rows as its sensor saw them, and notes in the Exif segment which way is up.
struct JpegFacts {
  bool whole = false;
  size_t orientation = 1;
};

inline size_t exif_orientation(std::string_view tiff) {
  constexpr size_t orientation_tag = 0x0112;
  const bool big_end = tiff.substr(0, 2) == "MM";
  const size_t table = number_at(tiff, 4, 4, big_end);
  for (size_t entry = 0; entry < number_at(tiff, table, 2, big_end); ++entry)
    if (number_at(tiff, table + 2 + 12 * entry, 2, big_end) == orientation_tag)
      return number_at(tiff, table + 10 + 12 * entry, 2, big_end);
  return 1;
}

inline JpegFacts inspect_jpeg(std::string_view file) {
  constexpr size_t start_of_scan = 0xffda, exif_segment = 0xffe1;
  JpegFacts facts;
  size_t at = 2;
  while (at + 10 < file.size() && number_at(file, at, 2) != start_of_scan) {
    if (number_at(file, at, 2) == exif_segment && file.substr(at + 4, 4) == "Exif")
      facts.orientation = exif_orientation(file.substr(at + 10));
    const bool padding = file[at] != '\xff' || file[at + 1] == '\xff';
    at += padding ? 1 : 2 + number_at(file, at + 2, 2);
  }
  facts.whole = file.find("\xff\xd9", at) != std::string_view::npos;
  return facts;
}

// Turns RGBA rows the way that an Exif orientation says, and lays them over white.
inline Image upright_on_white(const stbi_uc* rgba, int width, int height, size_t orientation) {
  const size_t turn = orientation <= 8 ? orientation : 1;
  const bool swap = turn >= 5;
  const bool flip_x = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const bool flip_y = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  Image image{swap ? height : width, swap ? width : height,
              std::vector<Rgb>(static_cast<size_t>(width) * height)};
  for (int row = 0; row < height; ++row)
    for (int column = 0; column < width; ++column, rgba += 4) {
      const size_t x = flip_x ? width - 1 - column : column, y = flip_y ? height - 1 - row : row;
      const auto mix = [&](int c) {
        return static_cast<unsigned char>(255 - ((255 - rgba[c]) * rgba[3] + 127) / 255);
      };
      image.pixels[swap ? x * height + y : y * width + x] = {mix(0), mix(1), mix(2)};
    }
  return image;
}

}  // namespace detail
/// @endcond

/// Reads a PNG or JPEG file, whatever its name ends in.
///
/// Grey, palette and 16-bit pictures become 8-bit RGB, transparent parts are laid over white, and
/// a photo is turned upright. Exits with one line if the file is missing, damaged or of another
/// format, or if it has more than `max_pixels`, which is found before any pixel is decoded.
inline Image read_image(const std::string& path, size_t max_pixels = 64000000) {
  const char* name = path.c_str();
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) fail("cannot read %s: %s", name, error.message().c_str());
  if (size > 1'000'000'000) fail("%s is too large: %ju bytes, and the limit is 1 GB", name, size);
  std::string file(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(file.data(), static_cast<std::streamsize>(size)))
    fail("cannot read %s: %s", name, std::strerror(errno));

  const bool png = file.rfind("\x89PNG", 0) == 0;
  if (!png && file.rfind("\xff\xd8", 0) != 0) fail("%s is not a PNG or JPEG file", name);
  const detail::JpegFacts jpeg = png ? detail::JpegFacts{} : detail::inspect_jpeg(file);
  if (!(png ? detail::png_is_whole(file) : jpeg.whole))
    fail("%s is damaged: part of it is missing or changed", name);

  const auto* bytes = reinterpret_cast<const stbi_uc*>(file.data());
  int width = 0, height = 0, channels = 0;
  // stb gives no size for a PNG that is too large for it, so that size comes from the header.
  if (!png) stbi_info_from_memory(bytes, static_cast<int>(size), &width, &height, &channels);
  const size_t columns = png ? detail::number_at(file, 16, 4) : width;
  const size_t rows = png ? detail::number_at(file, 20, 4) : height;
  if (columns * rows > max_pixels)
    fail("%s is too large: %zu x %zu pixels, and the limit is %zu in all", name, columns, rows,
         max_pixels);

  const std::unique_ptr<stbi_uc, void (*)(void*)> rgba(
      stbi_load_from_memory(bytes, static_cast<int>(size), &width, &height, &channels, 4),
      stbi_image_free);
  if (!rgba) fail("%s is damaged or of an unsupported kind: %s", name, stbi_failure_reason());
  return detail::upright_on_white(rgba.get(), width, height, jpeg.orientation);
}

/// Writes a PNG file, replacing any file of that name. Exits with one line if it cannot.
inline void write_png(const std::string& path, const Image& image) {
  if (image.width < 1 || image.height < 1 ||
      image.pixels.size() != static_cast<size_t>(image.width) * image.height)
    fail("cannot write %s: %zu pixels do not make a picture of %d x %d", path.c_str(),
         image.pixels.size(), image.width, image.height);
  std::ofstream file(path, std::ios::binary);
  const auto append = [](void* stream, void* bytes, int size) {
    static_cast<std::ofstream*>(stream)->write(static_cast<const char*>(bytes), size);
  };
  if (!file ||
      !stbi_write_png_to_func(append, &file, image.width, image.height, 3, image.pixels.data(),
                              0) ||
      !file.flush())
    fail("cannot write %s: %s", path.c_str(), std::strerror(errno));
}

}  // namespace lc

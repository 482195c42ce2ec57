// Source lines, numbered so that a check can remember one in two bytes.
#pragma once

#include <string>

#include "base/lanes.hpp"

namespace cpu_device {

struct SourceLine {
  std::string file;
  u32 line = 0;
  std::string describe() const;
};

using Site = u16;
constexpr Site unknown_site = 0;

Site site_of(const std::string& file, u32 line);
const SourceLine& source_line(Site site);

// Whether a file came with the toolkit or the system, and so is not the user's.
bool is_outside_header(const std::string& file);

// `add<float>` for the mangled `void add<float>(float*, int)`.
std::string readable_name(const std::string& mangled);

}  // namespace cpu_device

// Counts sectors and bank conflicts for each source line.
#pragma once

#include <array>
#include <string>

#include "base/sites.hpp"
#include "memory/region.hpp"

namespace cpu_device {

// What one warp asks of one memory in one instruction.
struct Request {
  static constexpr s64 idle = -1;
  std::array<s64, warp_size> offsets;
  u32 width = 0;  // bytes for each lane
};

// The distinct 32-byte sectors.
u32 count_sectors(const Request& request);
// The passes over the 32 banks beyond the fewest possible for this width.
u32 count_bank_conflicts(const Request& request);

void count_traffic(const std::string& kernel, Site site, Space space, const char* access,
                   const Request& request);
// One JSON object for each kernel, line and kind of access.
void write_traffic(const std::string& path);

}  // namespace cpu_device

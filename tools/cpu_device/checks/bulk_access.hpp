// Checked access to whole ranges, for copies and library calls.
#pragma once

#include "checks/operations.hpp"

namespace cpu_device {

struct Bytes {
  u8* data;
  u8* marks;  // may be null
};

// Takes device and host addresses alike, and throws a Fault for a bad or unordered access.
// After a write, the caller sets the marks.
Bytes access_range(const Operation& operation, u64 address, u64 size, bool writes);

}  // namespace cpu_device

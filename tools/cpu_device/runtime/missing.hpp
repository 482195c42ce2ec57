// Stands in for each function of a real library that has no implementation here.
#pragma once

namespace cpu_device {
[[noreturn]] void stop_at_unsupported_call(const char* name);
}

#define MISSING(name) \
  extern "C" [[gnu::weak]] void name() { cpu_device::stop_at_unsupported_call(#name); }

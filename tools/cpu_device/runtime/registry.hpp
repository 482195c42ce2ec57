// The kernels and variables that a program registered when it started.
#pragma once

#include "machine/launch.hpp"
#include "memory/address_space.hpp"

namespace cpu_device {

struct KernelState {
  const Kernel* kernel = nullptr;
  u32 registers = 0;
  u32 most_dynamic_shared = 0;
  int carveout = -1;
};

// Both take the address of the host's stand-in, and answer for the current device.
KernelState& kernel_of(const void* host_function);
Allocation& variable_of(const void* host_variable);

}  // namespace cpu_device

// Spreads the blocks of a launch over the host's cores.
#pragma once

#include "machine/launch.hpp"

namespace cpu_device {

// Appends what the kernel prints to `printed`. Throws Fault, Unsupported or Trap.
//
// A kernel whose result can depend on the order of its blocks runs on one core, so that every run
// gets the same verdict. In any other kernel a conflict is a race whichever block comes first.
void run_grid(const Launch& launch, const Operation& operation, std::string& printed);

}  // namespace cpu_device

// Runs the warps of one block.
#pragma once

#include "machine/block.hpp"

namespace cpu_device {

// Runs until the block ends, or until all that is left of it waits for another block or spins.
// True if it ended. Throws a Fault if its threads wait for each other for ever.
bool run_turn(Block& block);

// Where the threads of a block that cannot go on are.
std::string describe_waits(Block& block);

}  // namespace cpu_device

// The state of a warp. Its lanes move in groups that part at branches and meet again.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "program/instruction.hpp"

namespace cpu_device {

class Block;

// Which lanes of a register hold a value that nothing wrote, and which of those were computed on.
struct Taint {
  Lanes marked = 0;
  Lanes computed = 0;

  void assign(Lanes lanes, Taint from) {
    marked = (marked & ~lanes) | (from.marked & lanes);
    computed = (computed & ~lanes) | (from.computed & from.marked & lanes);
  }
};

// One call of a function by some lanes.
struct Frame {
  const Function* function = nullptr;
  std::shared_ptr<Frame> caller;
  const Instruction* call = nullptr;
  u32 depth = 0;
  std::vector<Register> registers;
  std::vector<Taint> taints;
  std::vector<u8> memory;  // for each lane: local memory, then parameters
  std::vector<u8> marks;

  u32 lane_stride() const { return function->local_bytes + function->parameter_bytes; }
  size_t parameter_at(u32 lane, Parameter parameter) const {
    return size_t{lane} * lane_stride() + function->local_bytes + parameter.offset;
  }
};

// Lanes at the same place. One that waits has passed the instruction that it waits in.
struct Group {
  enum State : u8 { ready, yielded, meeting, converging, at_barrier };
  Lanes lanes = 0;
  std::shared_ptr<Frame> frame;
  const Instruction* next = nullptr;
  State state = ready;
};

// A cp.async that has been issued, and lands when its thread waits for it.
struct PendingCopy {
  const Instruction* instruction;
  u32 batch;
  u32 size;
  u64 destination;
  std::array<u8, 16> data;
  std::array<u8, 16> marks;
};

class Warp {
 public:
  Block* block = nullptr;
  u32 index = 0;
  Lanes live = 0;    // those that have not exited
  Lanes active = 0;  // those that the current instruction applies to
  Group current;
  std::vector<Group> parked;
  bool tainted = false;  // no register is marked until this is set

  // Where lanes that meet leave their values for each other.
  Register posted{};
  Taint posted_taint;
  std::array<Lanes, warp_size> partners{};
  bool arrived = false;  // at a block barrier

  std::array<std::vector<PendingCopy>, warp_size> copies;
  std::array<u32, warp_size> copy_batch{};
  u32 polls = 0;  // reads that could be a wait for another thread, since it last yielded
  u64 last_polled = 0;

  void start(Block& owner, u32 warp_index);
  u32 thread(u32 lane) const { return index * warp_size + lane; }

  const Register& operator[](Slot slot) const {
    return slot >= 0 ? registers_[slot] : constants_[~slot];
  }
  Register& output(Slot slot) { return registers_[slot]; }
  Taint taint(Slot slot) const { return slot >= 0 ? current.frame->taints[slot] : Taint{}; }
  void set_taint(Slot slot, Taint taint) {
    tainted |= (taint.marked & active) != 0;
    if (tainted) current.frame->taints[slot].assign(active, taint);
  }

  // Makes `group` the current one.
  void resume(Group group);
  // Moves lanes out of the current group.
  void park(Group group);
  std::shared_ptr<Frame> new_frame(const Function& function, const Instruction& call);

  // "file.cu:12: thread (1,0,0) of block (0,0,0) in kernel add"
  std::string describe(const Instruction& instruction, u32 lane) const;
  Site site(const Instruction& instruction) const {
    return instruction.user_site ? instruction.site : callers_site(instruction);
  }
  // A fault if an active lane of `slot` is marked. `use` continues "a value that nothing wrote".
  void require_written(const Instruction& instruction, Slot slot, const char* use) const {
    if (tainted && !instruction.in_library) require_unmarked(instruction, taint(slot).marked, use);
  }
  void require_unmarked(const Instruction& instruction, Lanes marked, const char* use) const;

 private:
  void prepare(Frame& frame, const Function& function) const;
  u64 preset_value(const Preset& preset, const Frame& frame, u32 lane) const;
  Site callers_site(const Instruction& instruction) const;

  std::shared_ptr<Frame> root_ = std::make_shared<Frame>();
  Register* registers_ = nullptr;
  const Register* constants_ = nullptr;
};

}  // namespace cpu_device

// The decoded program: what is left to do at run time once every name and modifier is resolved.
#pragma once

#include <string>
#include <vector>

#include "base/lanes.hpp"
#include "base/sites.hpp"
#include "base/small_floats.hpp"

namespace cpu_device {

class Warp;
struct Function;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&);

// A register of the current frame if it is 0 or more, and else the constant ~slot.
using Slot = s32;

struct Type {
  enum Kind : u8 { none, predicate, bits, unsigned_int, signed_int, floating, bfloat, tf32 };
  Kind kind = none;
  u8 size = 0;   // in bytes, of one element
  u8 count = 1;  // 2 for f16x2 and bf16x2

  bool is_integer() const { return kind >= bits && kind <= signed_int; }
  bool is_signed() const { return kind == signed_int; }
  bool is_small_float() const { return kind >= floating && size == 2; }
  const SmallFloat& format() const { return kind == bfloat ? bfloat_format : half_format; }
};

// How the mark of a value that nothing wrote passes from inputs to outputs.
enum class Flow : u8 {
  computes,    // any marked input spoils the result
  rearranges,  // moves bits, perhaps around padding: marked only if every register input is
  custom,      // the handler sees to it
};

struct Instruction {
  Handler run = nullptr;
  Handler inner = nullptr;  // what `run` wraps, in a rounding mode or a meeting of lanes
  std::vector<Slot> out;
  std::vector<Slot> in;
  Slot guard = 0;
  bool guarded = false;
  bool guard_negated = false;
  bool starts_block = false;  // lanes that parted may meet here
  Flow flow = Flow::computes;
  u32 rank = 0;  // of two groups of lanes, the one at the lower rank runs first

  Type type;
  Type source_type;
  Rounding rounding = Rounding::nearest;
  bool flushes = false;    // .ftz
  bool saturates = false;  // .sat
  bool relu = false;
  bool negates = false;  // its predicate input has a `!`
  u32 mode = 0;          // its family's choice of variant

  // For memory: in[0] + offset is the address.
  bool shared_window = false;  // a 32-bit address in shared memory; all others are generic
  bool is_atomic = false;      // .relaxed, .acquire and .release count too
  bool is_volatile = false;
  bool releases = false;
  u64 offset = 0;

  std::vector<u32> targets;
  const Function* callee = nullptr;
  Site site = unknown_site;  // the user's line, where one is known
  bool user_site = false;
  bool in_library = false;  // CUB and Thrust compute on padding, and drop the results
  std::string text;
};

// A stretch of a frame's parameter memory.
struct Parameter {
  u32 offset = 0;
  u32 size = 0;
};

// A register that gets its value when a frame begins.
struct Preset {
  enum Kind : u8 {
    tid,
    ntid,
    ctaid,
    nctaid,
    laneid,
    warpid,
    nwarpid,
    smid,
    nsmid,
    gridid,
    lanemask_eq,
    lanemask_lt,
    lanemask_le,
    lanemask_gt,
    lanemask_ge,
    dynamic_smem_size,
    envreg,
    local_address,
    parameter_address
  };
  Slot slot;
  Kind kind;
  u64 argument;  // an axis, an index or an offset
};

struct CallSite {
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
};

// What code does that decides how it may be scheduled and checked.
struct Traits {
  bool fences = false;
  bool swaps = false;            // compare-and-swap or exchange, the stuff of locks
  bool order_dependent = false;  // its results can depend on the order in which blocks run
};

struct Function {
  std::string name;
  std::vector<Instruction> code;
  std::vector<Register> constants;
  std::vector<Preset> presets;
  std::vector<CallSite> calls;
  CallSite signature;
  u32 registers = 0;
  u32 local_bytes = 0;
  u32 parameter_bytes = 0;  // in the frame: its own unless it is a kernel, and those of its calls
  Traits traits;
};

}  // namespace cpu_device

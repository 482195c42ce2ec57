#include "checks/bulk_access.hpp"

#include "checks/races.hpp"
#include "memory/address_space.hpp"

namespace cpu_device {

Bytes access_range(const Operation& operation, u64 address, u64 size, bool writes) {
  const Allocation* allocation = AddressSpace::instance().nearest(address);
  if (!allocation) return {std::bit_cast<u8*>(address), nullptr};
  Touch now{};
  now.operation = operation.id;
  const auto describe = [&] {
    return text(operation.describe(now, writes), ' ', size, " bytes at ",
                allocation->locate(address));
  };
  if (allocation->freed) throw Fault("use after free", describe());
  if (!allocation->holds(address, size))
    throw Fault(writes ? "out-of-bounds write" : "out-of-bounds read", describe());

  const u64 offset = address - allocation->base;
  if (operation.concurrent) {
    const RaceCheck check{.operation = &operation};
    for_each_word(allocation->history, offset, size, [&](History& history, u32 bytes, u64, u64) {
      now.bytes = bytes;
      if (const Conflict found =
              writes ? check.write(history, now, false) : check.read(history, now))
        throw Fault(
            unordered_streams,
            text(describe(), "\n  ", operation.describe(*found.earlier, found.earlier_wrote),
                 " there too, and no event or synchronisation orders the two"));
    });
  }
  return {allocation->data + offset, allocation->marks ? allocation->marks + offset : nullptr};
}

}  // namespace cpu_device

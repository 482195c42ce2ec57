// Compares an access with the history of the word that it touches.
#pragma once

#include "checks/operations.hpp"
#include "checks/ordering.hpp"
#include "memory/region.hpp"

namespace cpu_device {

struct Conflict {
  const Touch* earlier = nullptr;
  bool earlier_wrote = false;
  explicit operator bool() const { return earlier; }
};

// The rules for one kind of memory, as one block or one copy sees it.
struct RaceCheck {
  const Operation* operation = nullptr;
  const BlockOrdering* block = nullptr;  // null switches off the check within an operation
  const Releases* releases = nullptr;
  bool shared = false;
  // Locks and flags mix plain and atomic accesses to one word in ways that cannot be followed.
  bool has_locks = false;

  Conflict read(History& history, const Touch& now) const {
    const Touch& write = history.write;
    if (!ordered(write, now) && collide(write, now, now) && !(write.repeated && within(write, now)))
      return {&write, true};
    (ordered(history.first_read, now) ? history.first_read : history.last_read) = now;
    return {};
  }

  // `unchanged` says that the word already holds the value.
  Conflict write(History& history, Touch now, bool unchanged) const {
    const Touch& write = history.write;
    if (!ordered(write, now) && (write.bytes & now.bytes)) {
      now.repeated = unchanged && within(write, now) && !now.atomic && !write.atomic;
      if (!now.repeated && collide(write, now, {})) return {&write, true};
    }
    for (const Touch* read : {&history.first_read, &history.last_read})
      if (!ordered(*read, now) && collide(*read, now, *read) &&
          !(now.repeated && within(*read, now)))
        return {read, false};
    history.write = now;
    return {};
  }

 private:
  static bool within(const Touch& a, const Touch& b) { return a.operation == b.operation; }

  bool ordered(const Touch& earlier, const Touch& now) const {
    if (!within(earlier, now)) return shared || operation->follows(earlier.operation);
    if (!block) return true;
    if (earlier.block != now.block) return shared || (has_locks && releases->covers(earlier));
    return block->orders(earlier, now.thread, shared);
  }

  // Whether two unordered accesses are a fault. `read` is the one that only reads, if one does.
  bool collide(const Touch& a, const Touch& b, const Touch& read) const {
    if (!(a.bytes & b.bytes) || (a.atomic && b.atomic)) return false;
    if (a.atomic == b.atomic || !within(a, b)) return true;
    // A plain look at a global word that others update atomically is a common, harmless idiom.
    return !has_locks && (shared || !read.operation);
  }
};

// Calls `visit(history, mask of bytes, offset of the first, count)` for each word of a range.
template <class Visit>
void for_each_word(History* history, u64 offset, u64 size, Visit visit) {
  for (const u64 end = offset + size; offset < end;) {
    const u64 count = std::min(4 - offset % 4, end - offset);
    visit(history[offset / 4], ((1U << count) - 1) << offset % 4, offset, count);
    offset += count;
  }
}

}  // namespace cpu_device

// Which launches and copies come before which, by vector clocks with one entry for each stream.
#pragma once

#include <algorithm>
#include <deque>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "base/sites.hpp"
#include "memory/region.hpp"

namespace cpu_device {

class Clock {
 public:
  u32 operator[](u32 stream) const { return stream < counts_.size() ? counts_[stream] : 0; }

  void set(u32 stream, u32 count) {
    counts_.resize(std::max<size_t>(counts_.size(), stream + 1));
    counts_[stream] = count;
  }

  void merge(const Clock& other) {
    counts_.resize(std::max(counts_.size(), other.counts_.size()));
    for (u32 i = 0; i < other.counts_.size(); ++i) counts_[i] = std::max(counts_[i], other[i]);
  }

  bool covers(const Clock& other) const {
    for (u32 i = 0; i < other.counts_.size(); ++i)
      if ((*this)[i] < other[i]) return false;
    return true;
  }

 private:
  std::vector<u32> counts_;
};

struct OperationRecord {
  u32 stream = 0;
  u32 count = 0;
  const char* name = "";
  const char* stream_name = "";
};

// The operation that is running.
struct Operation {
  u32 id = 0;
  const Clock* clock = nullptr;
  const std::deque<OperationRecord>* records = nullptr;
  bool concurrent = false;  // some other operation is neither before nor after it

  bool follows(u32 earlier) const {
    if (!concurrent) return true;
    const OperationRecord& record = (*records)[earlier];
    return (*clock)[record.stream] >= record.count;
  }

  std::string describe(const Touch& touch, bool writes) const {
    const OperationRecord& record = (*records)[touch.operation];
    const std::string line = touch.site ? source_line(touch.site).describe() + ": " : "";
    return text(line, record.name, " in ", record.stream_name, writes ? " writes" : " reads");
  }
};

constexpr const char* unordered_streams = "conflicting work in unordered streams";

}  // namespace cpu_device

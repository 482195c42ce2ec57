#include "checks/traffic.hpp"

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

namespace cpu_device {
namespace {

constexpr u32 sector_bytes = 32, banks = 32, bank_bytes = 4;

using Key = std::tuple<std::string, Site, Space, std::string>;
struct Row {
  Key key;
  Request first;
  u64 requests = 0, sectors = 0, conflicts = 0;
};

auto& rows = *new std::vector<Row>;  // in the order first seen
auto& row_of = *new std::map<Key, size_t>;

}  // namespace

u32 count_sectors(const Request& request) {
  std::set<s64> sectors;
  for (const s64 offset : request.offsets)
    if (offset != Request::idle) sectors.insert(offset / sector_bytes);
  return sectors.size();
}

u32 count_bank_conflicts(const Request& request) {
  // Wide accesses are served by half or quarter warps, 128 bytes at a time.
  const u32 group = banks * bank_bytes / std::max(request.width, bank_bytes);
  u32 conflicts = 0;
  for (u32 first = 0; first < warp_size; first += group) {
    std::set<s64> words;  // lanes that want the same word share one read
    for (u32 lane = first; lane < first + group; ++lane)
      if (request.offsets[lane] != Request::idle) words.insert(request.offsets[lane] / bank_bytes);
    std::array<u32, banks> load{};
    for (const s64 word : words) ++load[word % banks];
    conflicts += std::max(std::ranges::max(load), 1U) - 1;
  }
  return conflicts;
}

void count_traffic(const std::string& kernel, Site site, Space space, const char* access,
                   const Request& request) {
  const auto [entry, is_new] = row_of.try_emplace({kernel, site, space, access}, rows.size());
  if (is_new) rows.push_back({entry->first, request});
  Row& row = rows[entry->second];
  ++row.requests;
  if (space == Space::shared) {
    row.conflicts += count_bank_conflicts(request);
  } else {
    row.sectors += count_sectors(request);
  }
}

void write_traffic(const std::string& path) {
  std::ofstream file(path);
  for (const Row& row : rows) {
    const auto& [kernel, site, space, access] = row.key;
    file << "{\"kernel\":" << std::quoted(kernel)
         << ",\"file\":" << std::quoted(source_line(site).file)
         << ",\"line\":" << source_line(site).line
         << ",\"space\":" << std::quoted(space == Space::shared ? "shared" : "global")
         << ",\"access\":" << std::quoted(access) << ",\"requests\":" << row.requests
         << ",\"sectors\":" << row.sectors << ",\"conflicts\":" << row.conflicts << ",\"first\":";
    char separator = '[';
    for (const s64 offset : row.first.offsets) file << std::exchange(separator, ',') << offset;
    file << "]}\n";
  }
}

}  // namespace cpu_device

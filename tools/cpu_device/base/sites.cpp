#include "base/sites.hpp"

#include <cxxabi.h>

#include <deque>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>

#include "base/errors.hpp"

namespace cpu_device {
namespace {

// Never destroyed: kernels still run while the program exits.
auto& lines = *new std::deque<SourceLine>(1);
auto& sites = *new std::map<std::pair<std::string, u32>, Site>;
auto& outside_headers = *new std::map<std::string, bool>;

// Where the brackets that end at `close` begin.
size_t opening_of(const std::string& name, size_t close, char open) {
  int depth = 0;
  for (size_t i = close + 1; i-- > 0;) {
    depth += (name[i] == name[close]) - (name[i] == open);
    if (depth == 0) return i;
  }
  return close;
}

}  // namespace

std::string SourceLine::describe() const {
  return line ? text(file, ':', line) : "unknown line (compile with -lineinfo)";
}

Site site_of(const std::string& file, u32 line) {
  if (const auto known = sites.find({file, line}); known != sites.end()) return known->second;
  if (lines.size() > std::numeric_limits<Site>::max()) return unknown_site;
  lines.push_back({std::filesystem::path(file).lexically_normal(), line});
  return sites[{file, line}] = lines.size() - 1;
}

const SourceLine& source_line(Site site) { return lines[site]; }

bool is_outside_header(const std::string& file) {
  const auto [entry, is_new] = outside_headers.try_emplace(file, file.starts_with("/usr/include/"));
  std::error_code ignored;
  for (std::filesystem::path folder = file; is_new && folder.has_relative_path();) {
    folder = folder.parent_path();
    entry->second |= std::filesystem::exists(folder / "cuda_runtime_api.h", ignored);
  }
  return entry->second;
}

std::string readable_name(const std::string& mangled) {
  if (!mangled.starts_with("_Z")) return mangled;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  std::string name = demangled ? demangled.get() : mangled;
  if (name.ends_with(')')) name.erase(opening_of(name, name.size() - 1, '('));
  if (name.starts_with("void ")) name.erase(0, 5);
  if (name.size() > 100 && name.ends_with('>'))
    name.replace(opening_of(name, name.size() - 1, '<'), name.size(), "<...>");
  return name;
}

}  // namespace cpu_device

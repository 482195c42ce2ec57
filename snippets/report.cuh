/// @file
/// Hands output, numbers and chart data to a lesson's page.
///
/// litcuda sets `LITCUDA_OUTPUT` to a folder and reads `report.jsonl` from it. Without that
/// variable only section() has an effect, so a program prints whatever its user should see.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <initializer_list>
#include <string>
#include <utility>

#include "fail.cuh"

namespace lc {

/// @cond
namespace detail {

struct Json {
  Json(const char* text) : Json(std::string(text)) {}
  Json(const std::string& raw) : text("\"") {
    for (const unsigned char c : raw) {
      char escape[8];
      std::snprintf(escape, sizeof escape, c < ' ' || c == '"' || c == '\\' ? "\\u%04x" : "%c", c);
      text += escape;
    }
    text += '"';
  }
  Json(double number) {
    if (!std::isfinite(number)) fail("cannot report %f: it is not a finite number", number);
    char digits[32];
    std::snprintf(digits, sizeof digits, "%.17g", number);
    text = digits;
  }
  std::string text;
};

inline void report(const char* kind, std::initializer_list<std::pair<const char*, Json>> fields) {
  const char* folder = std::getenv("LITCUDA_OUTPUT");
  if (!folder) return;
  std::string line = "{\"kind\":" + Json(kind).text;
  for (const auto& [key, json] : fields) line += "," + Json(key).text + ":" + json.text;
  std::ofstream file(std::string(folder) + "/report.jsonl", std::ios::app);
  if (!(file << line + "}\n" << std::flush)) fail("cannot write report.jsonl in %s", folder);
}

}  // namespace detail
/// @endcond

/// Starts a named part of the output, which the `output` directive places.
inline void section(const std::string& name) { std::printf("== %s ==\n", name.c_str()); }

/// Reports a number that does not depend on speed, for the `value` role.
inline void value(const std::string& name, double number) {
  detail::report("value", {{"name", name}, {"value", number}});
}

/// Reports a time, a rate or a ratio of them. Pages show it only if a real GPU measured it.
inline void measurement(const std::string& name, double number) {
  detail::report("measurement", {{"name", name}, {"value", number}});
}

/// Reports the headline result: the measurement `vs_peer`, which is `ours / theirs`, and what was
/// compared. Both figures are in `unit`, and higher must be better.
inline void versus_peer(double ours, const std::string& peer, double theirs,
                        const std::string& unit) {
  detail::report("peer", {{"ours", ours}, {"peer", peer}, {"theirs", theirs}, {"unit", unit}});
}

/// Adds a bar to a bar chart.
inline void bar(const std::string& chart, const std::string& label, double length) {
  detail::report("bar", {{"chart", chart}, {"label", label}, {"value", length}});
}

/// Adds a point to the line called `label` in a line chart.
inline void point(const std::string& chart, const std::string& label, double x, double y) {
  detail::report("point", {{"chart", chart}, {"label", label}, {"x", x}, {"y", y}});
}

/// Adds a stretch of time to one row of a timeline. Spans with the same `label` share a colour.
inline void span(const std::string& chart, const std::string& row, const std::string& label,
                 double start, double end) {
  detail::report(
      "span", {{"chart", chart}, {"row", row}, {"label", label}, {"start", start}, {"end", end}});
}

}  // namespace lc

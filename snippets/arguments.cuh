/// @file
/// Command-line options, with `--help` and a clear line for a bad value.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "fail.cuh"

namespace lc {

/// Reads `--name value` and `--name=value`. Ask for each option, then call done().
class Arguments {
 public:
  /// Takes the arguments of `main`.
  Arguments(int argc, char** argv) : words_(argv + 1, argv + argc) {
    wants_help_ = flag("--help", "list the options");
    quick_ = flag("--quick", "check small cases and skip the benchmarks");
  }

  /// Whether `--quick` was given.
  bool quick() const { return quick_; }

  /// Whether an option without a value was given.
  bool flag(const std::string& name, const std::string& help) {
    help_ += "  " + name + "\n      " + help + "\n";
    const size_t before = words_.size();
    words_.erase(std::remove(words_.begin(), words_.end(), name), words_.end());
    return words_.size() != before;
  }

  /// An integer or floating-point option from `least` to `most`. Name the type:
  /// `number<size_t>("--n", 1000, 1, 1 << 30, "elements")`.
  template <class T>
  T number(const std::string& name, T fallback, T least, T most, const std::string& help) {
    const auto word = take(name, "N", help + " (default " + show(fallback) + ")");
    if (!word) return fallback;
    T parsed{};
    const char* end = word->data() + word->size();
    const auto [stop, error] = std::from_chars(word->data(), end, parsed);
    if (error != std::errc() || stop != end || !(parsed >= least && parsed <= most))
      fail("%s must be a %s from %s to %s, not '%s'", name.c_str(),
           std::is_integral_v<T> ? "whole number" : "number", show(least).c_str(),
           show(most).c_str(), word->c_str());
    return parsed;
  }

  /// An option that takes any text, such as a file name.
  std::string text(const std::string& name, const std::string& fallback, const std::string& help) {
    return take(name, "TEXT", help).value_or(fallback);
  }

  /// An option that takes one of `choices`. The first is the default.
  std::string choice(const std::string& name, const std::vector<std::string>& choices,
                     const std::string& help) {
    std::string all;
    for (const std::string& one : choices) all += (all.empty() ? "" : "|") + one;
    const std::string word = take(name, all, help).value_or(choices.front());
    if (std::find(choices.begin(), choices.end(), word) == choices.end())
      fail("%s must be one of %s, not '%s'", name.c_str(), all.c_str(), word.c_str());
    return word;
  }

  /// Exits after printing the options if `--help` was given, or if an argument is left over.
  void done() const {
    if (wants_help_) {
      std::printf("Options:\n%s", help_.c_str());
      std::exit(EXIT_SUCCESS);
    }
    if (!words_.empty()) fail("unexpected argument '%s'; try --help", words_.front().c_str());
  }

 private:
  template <class T>
  static std::string show(T number) {
    std::ostringstream text;
    text << number;
    return text.str();
  }

  std::optional<std::string> take(const std::string& name, const std::string& form,
                                  const std::string& help) {
    help_ += "  " + name + " " + form + "\n      " + help + "\n";
    for (auto word = words_.begin(); word != words_.end(); ++word) {
      const bool joined = word->rfind(name + "=", 0) == 0;
      if (!joined && *word != name) continue;
      if (!joined && word + 1 == words_.end()) fail("%s needs a value", name.c_str());
      std::string found = joined ? word->substr(name.size() + 1) : word[1];
      words_.erase(word, word + (joined ? 1 : 2));
      return found;
    }
    return std::nullopt;
  }

  std::vector<std::string> words_;
  std::string help_;
  bool wants_help_ = false, quick_ = false;
};

}  // namespace lc

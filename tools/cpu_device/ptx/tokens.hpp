// Reads PTX one token at a time. A dot starts a token, so `ld.u32` is `ld` and `.u32`.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

#include "base/errors.hpp"

namespace cpu_device::ptx {

class Tokens {
 public:
  explicit Tokens(std::string_view source) : source_(source) { advance(); }

  std::string_view peek() const { return token_; }
  bool at_end() const { return token_.empty(); }
  bool at_directive() const { return token_.starts_with('.'); }
  bool at_number() const { return !at_end() && is_digit(token_[0]); }
  bool at_name() const { return !at_end() && !at_number() && is_word(token_[0]); }

  std::string_view take() {
    if (at_end()) fail("more text");
    const std::string_view taken = token_;
    advance();
    return taken;
  }

  bool accept(std::string_view token) {
    if (token_ != token) return false;
    advance();
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(text('`', token, '`'));
  }

  std::string name() {
    if (!at_name()) fail("a name");
    return std::string(take());
  }

  [[noreturn]] void fail(const std::string& expected) const {
    const auto line = 1 + std::ranges::count(source_.substr(0, next_), '\n');
    throw UnreadableCode(text("the PTX is damaged at its line ", line, ": expected ", expected,
                              " and found `", token_.substr(0, 40), '`'));
  }

 private:
  static bool is_digit(char c) { return c >= '0' && c <= '9'; }
  static bool is_word(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '$' || c == '%';
  }
  char at(size_t index) const { return index < source_.size() ? source_[index] : '\0'; }
  bool looking_at(std::string_view what) const { return source_.substr(next_).starts_with(what); }

  void skip_past(std::string_view end, size_t opening) {
    const size_t found = source_.find(end, next_ + opening);
    next_ = found == std::string_view::npos ? source_.size() : found + end.size();
  }

  void advance() {
    while (std::isspace(static_cast<unsigned char>(at(next_))) || looking_at("//") ||
           looking_at("/*")) {
      if (at(next_) == '/') {
        skip_past(looking_at("//") ? "\n" : "*/", 2);
      } else {
        ++next_;
      }
    }
    const size_t start = next_;
    const char first = at(start);
    if (first == '"') {
      skip_past("\"", 1);
    } else if (next_ < source_.size()) {
      ++next_;
      if (is_word(first) || first == '.') read_word(is_digit(first));
    }
    token_ = source_.substr(start, next_ - start);
  }

  void read_word(bool number) {
    bool decimal_point = false;
    for (;;) {
      const char c = at(next_);
      const bool exponent_sign =
          decimal_point && (c == '-' || c == '+') && (at(next_ - 1) | 32) == 'e';
      if (c == ':' && at(next_ + 1) == ':') {
        next_ += 2;
      } else if (is_word(c) || (number && c == '.') || exponent_sign) {
        decimal_point |= c == '.';
        ++next_;
      } else {
        return;
      }
    }
  }

  std::string_view source_;
  std::string_view token_;
  size_t next_ = 0;
};

}  // namespace cpu_device::ptx

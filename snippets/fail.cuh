/// @file
/// Ends a program with one line that says why.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace lc {

/// Prints a `printf`-style message and a newline to standard error, then exits with status 1.
/// To throw exceptions instead, change this one function: every other snippet fails through it.
[[noreturn]] __attribute__((format(printf, 1, 2))) inline void fail(const char* format, ...) {
  std::fflush(stdout);  // keeps the message after the output that led to it
  va_list arguments;
  va_start(arguments, format);
  std::vfprintf(stderr, format, arguments);
  va_end(arguments);
  std::fputc('\n', stderr);
  std::exit(EXIT_FAILURE);
}

}  // namespace lc

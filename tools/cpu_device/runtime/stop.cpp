#include "runtime/stop.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>

#include "base/errors.hpp"
#include "memory/address_space.hpp"
#include "runtime/missing.hpp"

namespace cpu_device {
namespace {

struct sigaction earlier_handler;

// Formatting is safe enough here: the signal comes from the program's own load or store.
void on_bad_access(int, siginfo_t* info, void*) {
  const auto address = std::bit_cast<u64>(info->si_addr);
  if (const Allocation* allocation = AddressSpace::instance().nearest(address)) {
    const char* kind = allocation->residence == Residence::device ? "device pointer on the host"
                       : allocation->freed                        ? "use after free"
                                           : "out-of-bounds access on the host";
    stop(Fault(kind, "host code touches " + allocation->locate(address)));
  }
  sigaction(SIGSEGV, &earlier_handler, nullptr);  // the access runs again, and crashes as usual
}

// For litcuda, which cannot tell a report from the rest of standard error.
void leave_copy(const std::string& report) {
  if (const char* folder = std::getenv("LITCUDA_WATCH"))
    std::ofstream(text(folder, "/stopped.", getpid())) << report;
}

}  // namespace

void stop(const std::exception& error) {
  std::fflush(stdout);
  const bool unsupported = dynamic_cast<const Unsupported*>(&error);
  const bool unreadable = dynamic_cast<const UnreadableCode*>(&error);
  const std::string report = text(unsupported ? "a GPU is needed for " : "", error.what());
  std::fprintf(stderr, "CPU device: %s\n", report.c_str());
  leave_copy(report);
  if (unreadable)
    std::fputs("  Compile with: nvcc -arch=sm_80 -cudart shared --no-compress -lineinfo\n", stderr);
  _exit(unsupported || unreadable ? unsupported_status : fault_status);
}

void stop_at_unsupported_call(const char* name) { stop(Unsupported(text("the call ", name))); }

void watch_host_accesses() {
  struct sigaction action{};
  action.sa_sigaction = on_bad_access;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &action, &earlier_handler);
}

}  // namespace cpu_device

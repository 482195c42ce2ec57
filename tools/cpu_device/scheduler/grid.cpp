#include "scheduler/grid.hpp"

#include <sched.h>

#include <atomic>
#include <cfenv>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include "checks/settings.hpp"
#include "scheduler/interpreter.hpp"

namespace cpu_device {
namespace {

constexpr u64 threads_worth_a_core = 1024;

// Blocks that are not running, for each core. Launches follow one another, so no lock is needed.
std::list<Block>& spare_blocks(u32 core) {
  static auto& spare = *new std::vector<std::list<Block>>(CPU_SETSIZE);
  return spare[core];
}

u32 usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
}

class Scheduler {
 public:
  explicit Scheduler(Grid& grid) : grid_(grid) {}

  void work(u32 core) noexcept {
    std::fenv_t programs_mode;
    std::fegetenv(&programs_mode);
    std::fesetenv(FE_DFL_ENV);
    try {
      run_blocks(spare_blocks(core));
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      stopped_ = true;
    }
    std::fesetenv(&programs_mode);
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  bool admit(std::list<Block>& resident, std::list<Block>& spare) {
    if (resident.size() >= (grid_.parallel ? 1 : grid_.launch.resident_blocks)) return false;
    const u64 index = next_block_++;
    if (index >= grid_.launch.grid.count()) return false;
    if (spare.empty()) spare.emplace_back();
    resident.splice(resident.end(), spare, spare.begin());
    resident.back().start(grid_, index);
    if (grid_.launch.kernel->traits.fences) grid_.releases.begin(index, resident.back().ordering);
    return true;
  }

  // Another block starts only when those before it have ended or are spinning.
  void run_blocks(std::list<Block>& spare) {
    std::list<Block> resident;
    for (u64 idle_rounds = 0; !stopped_;) {
      bool progressed = admit(resident, spare);
      if (resident.empty()) return;
      for (auto next = resident.begin(); next != resident.end();) {
        const auto block = next++;
        const bool ended = run_turn(*block);
        progressed |= std::exchange(block->progressed, false);
        if (!ended) continue;
        if (grid_.launch.kernel->traits.fences) grid_.releases.finish(block->index);
        spare.splice(spare.begin(), resident, block);
      }
      idle_rounds = progressed ? 0 : idle_rounds + 1;
      if (idle_rounds && idle_rounds > patience(resident))
        throw Fault("deadlock: threads wait for a change that no running thread will make",
                    describe_waits(resident.front()));
    }
  }

  // Long enough for a wait that gives up by itself, and about a second of spinning.
  static u64 patience(const std::list<Block>& resident) {
    return std::max<u64>(512, (1 << 18) / (resident.size() * resident.front().warps.size()));
  }

  Grid& grid_;
  std::atomic<u64> next_block_ = 0;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace

void run_grid(const Launch& launch, const Operation& operation, std::string& printed) {
  const u64 blocks = launch.grid.count();
  u64 cores =
      std::min<u64>({usable_cores(), blocks, blocks * launch.block.count() / threads_worth_a_core});
  if (launch.kernel->traits.order_dependent || !settings().profile.empty()) cores = 1;
  Grid grid{launch, operation, printed, cores > 1};
  Scheduler scheduler(grid);
  {
    std::vector<std::jthread> helpers;
    for (u32 core = 1; core < cores; ++core)
      helpers.emplace_back([&, core] { scheduler.work(core); });
    scheduler.work(0);
  }
  scheduler.rethrow();
}

}  // namespace cpu_device

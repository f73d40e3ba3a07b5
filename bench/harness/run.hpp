#pragma once

#include "harness/program.hpp"
#include "harness/usage.hpp"

#include <atomic>
#include <latch>
#include <thread>
#include <vector>

namespace bench {

class Run;

/// Counts and times a chain of calls, of which one is outstanding at a time. One thread at a time may use it.
class alignas(64) Caller {
 public:
  explicit Caller(Run& run) : run_(&run) {}

  /// Ends the previous call, which was worth `completed` calls, and says whether to make another.
  [[nodiscard]] bool next(std::size_t completed = 1);

 private:
  friend class Run;

  Run* run_;
  bool measuring_ = false;
  bool sampling_ = false;
  std::size_t untilSample_ = 0;
  std::size_t calls_ = 0;
  double seconds_ = 0;
  Clock::time_point first_;
  Clock::time_point callStart_;
  std::vector<float> microseconds_;
};

/// One measurement, which starts when it is made: `warmup` seconds, then `seconds` in which `callers` chains of calls
/// are counted. Each chain is timed between whole calls, so that calls longer than the run come out right too.
class Run {
 public:
  /// `server` is the process whose CPU time is added to this one's; by default the setting `server_pid`.
  Run(const Settings& settings, std::size_t callers, pid_t server = 0);

  [[nodiscard]] std::vector<Caller>& callers() { return callers_; }
  /// Whether every caller has been told to stop.
  [[nodiscard]] bool over() const { return running_.try_wait(); }
  /// Waits until the run is over, and returns its rate, latencies, CPU time per call and memory.
  [[nodiscard]] Figures finish(std::size_t bytesPerCall = 0);

 private:
  friend class Caller;
  enum class Phase { warmup, measure, stop };

  [[nodiscard]] double cpuOfBoth() const;
  void keepTime(double warmup, double seconds);

  pid_t server_;
  std::size_t sampleEvery_;
  std::chrono::duration<double> pause_;
  std::vector<Caller> callers_;
  std::latch running_;
  double busyCores_ = 0;
  std::atomic<Phase> phase_ = Phase::warmup;
  std::jthread timer_;
};

}  // namespace bench

#include "harness/run.hpp"

#include <algorithm>

namespace bench {
namespace {

// Reading the clock around every pipelined call would cost a tenth of the call. A prime stays out of step with batches.
constexpr std::size_t kPipelinedSampleEvery = 17;

double percentile(std::vector<float>& values, double share) {
  const auto at = values.begin() + static_cast<std::ptrdiff_t>(static_cast<double>(values.size()) * share);
  std::ranges::nth_element(values, at);
  return *at;
}

}  // namespace

bool Caller::next(std::size_t completed) {
  const Run::Phase phase = run_->phase_.load(std::memory_order_relaxed);
  if (measuring_) {
    calls_ += completed;
    if (sampling_) microseconds_.push_back(static_cast<float>(secondsSince(callStart_) * 1e6));
    if (phase == Run::Phase::stop) {
      seconds_ = secondsSince(first_);
      run_->running_.count_down();
      return false;
    }
  } else if (phase != Run::Phase::warmup) {
    measuring_ = true;
    first_ = Clock::now();
  }
  if (run_->pause_.count() > 0) std::this_thread::sleep_for(run_->pause_);
  sampling_ = measuring_ && untilSample_-- == 0;
  if (sampling_) {
    untilSample_ = run_->sampleEvery_ - 1;
    callStart_ = Clock::now();
  }
  return true;
}

Run::Run(const Settings& settings, std::size_t callers, pid_t server)
    : server_(server != 0 ? server : static_cast<pid_t>(settings.count("server_pid"))),
      sampleEvery_(settings.count("sample_every", callers > 16 ? kPipelinedSampleEvery : 1)),
      pause_(settings.number("pause")),
      callers_(callers, Caller(*this)),
      running_(static_cast<std::ptrdiff_t>(callers)),
      timer_(&Run::keepTime, this, settings.number("warmup", 0.2), settings.number("seconds", 1)) {}

double Run::cpuOfBoth() const { return cpuSeconds() + (server_ != 0 ? cpuSeconds(server_) : 0); }

void Run::keepTime(double warmup, double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(warmup));
  const auto start = Clock::now();
  const double cpuBefore = cpuOfBoth();
  phase_ = Phase::measure;
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  phase_ = Phase::stop;
  running_.wait();
  busyCores_ = (cpuOfBoth() - cpuBefore) / secondsSince(start);
}

Figures Run::finish(std::size_t bytesPerCall) {
  timer_.join();
  double rate = 0;
  std::vector<float> microseconds;
  for (const Caller& caller : callers_) {
    rate += static_cast<double>(caller.calls_) / caller.seconds_;
    microseconds.insert(microseconds.end(), caller.microseconds_.begin(), caller.microseconds_.end());
  }
  Figures figures{{"rate", rate},
                  {"p50_us", percentile(microseconds, 0.5)},
                  {"p99_us", percentile(microseconds, 0.99)},
                  {"cpu_us", busyCores_ / rate * 1e6},
                  {"client_peak_bytes", peakResidentBytes()}};
  if (server_ != 0) figures["server_peak_bytes"] = peakResidentBytes(server_);
  if (bytesPerCall != 0) figures["bytes_per_second"] = rate * static_cast<double>(bytesPerCall);
  return figures;
}

}  // namespace bench

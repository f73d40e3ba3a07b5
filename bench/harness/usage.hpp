#pragma once

#include <sys/types.h>

#include <chrono>

namespace bench {

using Clock = std::chrono::steady_clock;

inline double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The CPU time that a process has used so far, in and out of the kernel. Process 0 is this one.
double cpuSeconds(pid_t process = 0);

/// A process's resident memory, now and at its highest, in bytes.
double residentBytes(pid_t process = 0);
double peakResidentBytes(pid_t process = 0);

}  // namespace bench

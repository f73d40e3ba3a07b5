#include "harness/usage.hpp"

#include "harness/program.hpp"

#include <ctime>
#include <fstream>

namespace bench {
namespace {

double statusBytes(pid_t process, std::string_view field) {
  std::ifstream status("/proc/" + (process == 0 ? "self" : std::to_string(process)) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field)) return std::stod(line.substr(field.size())) * 1024;
  }
  fail("the process whose memory is measured has ended");
}

}  // namespace

double cpuSeconds(pid_t process) {
  clockid_t clock{};
  timespec used{};
  expect(clock_getcpuclockid(process, &clock) == 0 && clock_gettime(clock, &used) == 0,
         "the process whose CPU time is measured has ended");
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

double residentBytes(pid_t process) { return statusBytes(process, "VmRSS:"); }
double peakResidentBytes(pid_t process) { return statusBytes(process, "VmHWM:"); }

}  // namespace bench

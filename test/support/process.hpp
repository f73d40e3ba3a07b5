#pragma once

#include <baton/base/file.hpp>

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace baton::test {

/// How a program ended.
struct Outcome {
  int status = 0;     ///< Its exit code, or 128 and the signal that ended it.
  std::string out{};  ///< What `readLine` had not taken.
  std::string err{};
};

/// A child process, killed when this is destroyed or the thread that started it ends. Waits throw after kPatience.
class Process {
 public:
  /// Looks for `command[0]` on the PATH. Its standard input is a pipe that holds `input` and then ends.
  explicit Process(const std::vector<std::string>& command, std::string_view input = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// The next line of its standard output, without the newline. Throws, with its standard error, if it ends first.
  std::string readLine();
  /// The number that ends the next line, as in "listening on 127.0.0.1:4711".
  int readPort();
  /// Its standard error so far.
  [[nodiscard]] std::string errors() const;
  void signal(int number) const;
  /// Waits for it to end.
  Outcome wait();
  /// SIGKILL, then `wait`.
  Outcome kill();

 private:
  bool readMore();

  pid_t pid_ = 0;
  UniqueFd out_;
  UniqueFd err_;
  std::string unread_;
};

/// Runs a program to its end.
Outcome runProgram(const std::vector<std::string>& command, std::string_view input = {});

/// A size from /proc/PID/status in bytes: "VmRSS" is the memory in use, "VmHWM" its peak.
std::uint64_t memoryOf(pid_t pid, std::string_view field);
/// The number of files that a process has open.
std::size_t descriptorsOf(pid_t pid);

}  // namespace baton::test

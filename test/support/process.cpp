#include <support/events.hpp>
#include <support/process.hpp>
#include <support/temp_dir.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace baton::test {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw systemError("make a pipe", errno);
    reader = UniqueFd(ends[0]);
    writer = UniqueFd(ends[1]);
  }

  UniqueFd reader;
  UniqueFd writer;
};

UniqueFd pipeHolding(std::string_view input) {
  Pipe pipe;
  const bool fits = input.empty() || fcntl(pipe.writer.get(), F_SETPIPE_SZ, static_cast<int>(input.size())) > 0;
  if (!fits || write(pipe.writer.get(), input.data(), input.size()) < 0) throw systemError("fill a pipe", errno);
  return std::move(pipe.reader);
}

}  // namespace

Process::Process(const std::vector<std::string>& command, std::string_view input)
    : err_(memfd_create("stderr", MFD_CLOEXEC)) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& argument : command) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  const UniqueFd in = pipeHolding(input);
  Pipe out;
  pid_ = fork();
  if (pid_ < 0) throw systemError("start " + command[0], errno);
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(in.get(), STDIN_FILENO);
    dup2(out.writer.get(), STDOUT_FILENO);
    dup2(err_.get(), STDERR_FILENO);
    execvp(arguments[0], arguments.data());
    _exit(127);
  }
  out_ = std::move(out.reader);
}

Process::~Process() {
  if (pid_ == 0) return;
  signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Process::readMore() {
  pollfd wanted{out_.get(), POLLIN, 0};
  if (poll(&wanted, 1, std::chrono::milliseconds(kPatience).count()) == 0) {
    throw std::runtime_error("the program has gone silent. It wrote: " + unread_ + errors());
  }
  std::array<char, 1 << 16> bytes{};
  const ssize_t count = read(out_.get(), bytes.data(), bytes.size());
  if (count > 0) unread_.append(bytes.data(), static_cast<std::size_t>(count));
  return count > 0;
}

std::string Process::readLine() {
  while (unread_.find('\n') == std::string::npos) {
    if (!readMore()) throw std::runtime_error("the program has ended. It wrote: " + unread_ + errors());
  }
  std::string line = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, line.size() + 1);
  return line;
}

int Process::readPort() {
  const std::string line = readLine();
  return std::stoi(line.substr(line.find_last_not_of("0123456789") + 1));
}

std::string Process::errors() const { return readFile("/proc/self/fd/" + std::to_string(err_.get())); }

void Process::signal(int number) const {
  if (pid_ != 0) ::kill(pid_, number);
}

Outcome Process::wait() {
  if (pid_ == 0) throw std::logic_error("the program has been waited for already");
  while (readMore()) {
  }
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), std::move(unread_), errors()};
}

Outcome Process::kill() {
  signal(SIGKILL);
  return wait();
}

Outcome runProgram(const std::vector<std::string>& command, std::string_view input) {
  return Process(command, input).wait();
}

std::uint64_t memoryOf(pid_t pid, std::string_view field) {
  const std::string status = readFile("/proc/" + std::to_string(pid) + "/status");
  return std::stoull(status.substr(status.find(':', status.find(field)) + 1)) * 1024;
}

std::size_t descriptorsOf(pid_t pid) {
  const std::filesystem::directory_iterator entries("/proc/" + std::to_string(pid) + "/fd");
  return static_cast<std::size_t>(std::distance(begin(entries), end(entries)));
}

}  // namespace baton::test

#include "subcommands.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

namespace baton::cli {
namespace {

void addSubcommands(Command& baton) {
  addServe(baton);
  addPut(baton);
  addGet(baton);
  addList(baton);
  addRemove(baton);
  addPing(baton);
  addStats(baton);
  addKeygen(baton);
  addShuffleService(baton);
}

void prepareProcess() {
  // Otherwise a socket or a block's file could take the place of a closed standard stream. Using this one fails.
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes is then an error like a full disk.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

}  // namespace
}  // namespace baton::cli

int main(int argc, char** argv) {
  baton::cli::prepareProcess();
  return baton::cli::Command::main(argc, argv, baton::cli::addSubcommands);
}

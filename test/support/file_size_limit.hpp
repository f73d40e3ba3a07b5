#pragma once

#include <doctest/doctest.h>
#include <sys/resource.h>

namespace baton::test {

/// Limits the size of this process's files while it lives, as `ulimit -f` does.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    REQUIRE(getrlimit(RLIMIT_FSIZE, &usual_) == 0);
    const rlimit lowered{bytes, usual_.rlim_max};
    REQUIRE(setrlimit(RLIMIT_FSIZE, &lowered) == 0);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &usual_); }

 private:
  rlimit usual_{};
};

}  // namespace baton::test

#pragma once

#include <baton/base/result.hpp>
#include <baton/base/time.hpp>

#include <mutex>
#include <optional>
#include <vector>

namespace baton::cli {

/// Tells how a `put` or a `get` goes: a progress bar on a terminal, each failure as it happens, and the result at the
/// end. Thread-safe.
class TransferReport {
 public:
  enum class Style : std::uint8_t {
    text,
    json,
    none,  ///< Standard output carries the block.
  };

  /// `verb` begins the result: "stored" or "fetched".
  TransferReport(std::string verb, Style style);
  TransferReport(const TransferReport&) = delete;
  TransferReport& operator=(const TransferReport&) = delete;
  ~TransferReport();

  /// `total` is 0 if it is unknown.
  void showProgress(std::uint64_t done, std::uint64_t total);
  /// Notes a block's size, or its failure.
  void add(std::string_view id, std::string_view path, const Result<std::uint64_t>& size);
  /// Prints the result, and returns the exit status.
  int finish();

 private:
  struct Entry {
    std::string id;
    std::string path;
    Result<std::uint64_t> size;
  };
  struct Sample {
    TimePoint time;
    std::uint64_t done;
  };

  void eraseBar();

  std::string verb_;
  Style style_;
  bool onTerminal_;
  TimePoint start_ = std::chrono::steady_clock::now();

  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::optional<Sample> last_;  // Not from zero, since a resumed fetch starts with a leap.
  double rate_ = 0;
  bool drawn_ = false;
};

}  // namespace baton::cli

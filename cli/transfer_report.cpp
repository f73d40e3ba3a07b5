#include "transfer_report.hpp"

#include <baton/base/text.hpp>

#include "command.hpp"
#include "output.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

namespace baton::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawEvery(100);

std::string formatRate(double bytesPerSecond) { return formatBytes(static_cast<std::uint64_t>(bytesPerSecond)) + "/s"; }

std::string formatTimeLeft(double seconds) {
  constexpr double kLongest = 100 * 3600;
  if (!(seconds < kLongest)) return "--:--";
  const long whole = std::lround(std::ceil(seconds));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::size_t terminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 80;
}

std::string progressLine(std::uint64_t done, std::uint64_t total, double rate) {
  if (total == 0 || done > total) return fmt::format("{}  {}", formatBytes(done), formatRate(rate));
  constexpr std::size_t kWidth = 20;
  const double share = static_cast<double>(done) / static_cast<double>(total);
  return fmt::format("[{:<{}}] {:3}%  {} of {}  {}  {} left",
                     std::string(static_cast<std::size_t>(share * kWidth), '#'), kWidth, static_cast<int>(share * 100),
                     formatBytes(done), formatBytes(total), formatRate(rate),
                     formatTimeLeft(done == total ? 0 : static_cast<double>(total - done) / rate));
}

}  // namespace

TransferReport::TransferReport(std::string verb, Style style)
    : verb_(std::move(verb)), style_(style), onTerminal_(isatty(STDERR_FILENO) == 1) {
  // A bar would be drawn through a block that goes to the same terminal.
  if (style == Style::none && isatty(STDOUT_FILENO) == 1) onTerminal_ = false;
}

TransferReport::~TransferReport() { eraseBar(); }

void TransferReport::showProgress(std::uint64_t done, std::uint64_t total) {
  if (!onTerminal_) return;
  const std::scoped_lock lock(mutex_);
  const TimePoint now = std::chrono::steady_clock::now();
  if (last_ && done >= last_->done) {
    if (now - last_->time < kRedrawEvery) return;
    const double recent = static_cast<double>(done - last_->done) / Duration(now - last_->time).seconds();
    constexpr double kWeight = 0.2;
    rate_ = rate_ == 0 ? recent : rate_ + (kWeight * (recent - rate_));
  }
  last_ = {now, done};
  drawn_ = true;
  std::fputs(("\r" + progressLine(done, total, rate_).substr(0, terminalWidth() - 1) + "\x1b[K").c_str(), stderr);
}

void TransferReport::eraseBar() {
  if (std::exchange(drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

void TransferReport::add(std::string_view id, std::string_view path, const Result<std::uint64_t>& size) {
  const std::scoped_lock lock(mutex_);
  entries_.push_back({std::string(id), std::string(path), size});
  if (size) return;
  eraseBar();
  printError(size.error().what());
}

int TransferReport::finish() {
  const std::scoped_lock lock(mutex_);
  eraseBar();
  const double seconds = Duration(std::chrono::steady_clock::now() - start_).seconds();
  std::uint64_t bytes = 0;
  std::size_t failed = 0;
  for (const Entry& entry : entries_) {
    bytes += entry.size.value_or(0);
    failed += entry.size ? 0 : 1;
  }
  if (style_ == Style::json) {
    auto blocks = nlohmann::ordered_json::array();
    for (const Entry& entry : entries_) {
      nlohmann::ordered_json& block = blocks.emplace_back();
      setText(block, "id", entry.id);
      setText(block, "path", entry.path);
      setOutcome(block, entry.size ? nullptr : &entry.size.error());
      if (entry.size) block["size"] = *entry.size;
    }
    printJson({{"bytes", bytes}, {"seconds", seconds}, {"failed", failed}, {"blocks", std::move(blocks)}});
  } else if (style_ == Style::text && (failed == 0 || failed < entries_.size())) {
    const std::string what = entries_.size() == 1 ? inQuotes(entries_[0].id)
                             : failed == 0        ? fmt::format("{} blocks", entries_.size())
                                           : fmt::format("{} of {} blocks", entries_.size() - failed, entries_.size());
    printLine(fmt::format("{} {}: {} in {} ({})", verb_, what, formatBytes(bytes),
                          toString(Duration(std::chrono::duration<double>(seconds))),
                          formatRate(static_cast<double>(bytes) / seconds)));
  }
  return failed == 0 ? kSuccess : kFailure;
}

}  // namespace baton::cli

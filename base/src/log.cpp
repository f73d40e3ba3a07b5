#include <baton/base/log.hpp>
#include <baton/base/text.hpp>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

namespace baton {
namespace {

void writeToStandardError(LogLevel severity, std::string_view line) {
  static constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                      spdlog::level::err, spdlog::level::off};
  // Not registered with spdlog, whose registry belongs to the application.
  spdlog::logger logger("baton", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_level(spdlog::level::debug);
  logger.log(kLevels[static_cast<std::size_t>(severity)], line);
}

}  // namespace

void Logger::write(LogLevel severity, std::string_view text) const noexcept {
  if (severity < level) return;
  try {
    const std::string line = printable(text);
    sink ? sink(severity, line) : writeToStandardError(severity, line);
  } catch (...) {  // NOLINT(bugprone-empty-catch): a failing log has nowhere to report to.
  }
}

}  // namespace baton

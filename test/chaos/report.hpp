#pragma once

#include <baton/base/error.hpp>

#include <cstdint>
#include <cstring>
#include <iostream>
#include <map>
#include <mutex>
#include <random>
#include <string>

namespace chaos {

/// The lines that a node writes for chaos.py. Thread-safe.
class Report {
 public:
  void say(const std::string& line) {
    const std::scoped_lock lock(mutex_);
    std::cout << line + '\n' << std::flush;
  }

  void expect(bool holds, const std::string& promise) {
    if (!holds) say("broken: " + promise);
  }

  /// Counts a failure that faults explain, and reports any other.
  void failed(const baton::Error& error) {
    using enum baton::ErrorCode;
    const baton::ErrorCode code = error.code();
    // A node that is starting takes calls from its first endpoint on.
    const bool early = code == notFound && std::strstr(error.what(), "no such endpoint") != nullptr;
    expect(code == timeout || code == unreachable || code == disconnected || code == stopped || code == overloaded ||
               code == cancelled || early,
           "no fault explains " + std::string(toString(code)) + ": " + error.what());
    count("failed");
    count("failed." + std::string(toString(code)));
  }

  void count(const std::string& event) {
    const std::scoped_lock lock(mutex_);
    ++counts_[event];
  }

  /// Writes what has been counted since the last time.
  void sayCounts() {
    std::string line = "counts";
    {
      const std::scoped_lock lock(mutex_);
      for (const auto& [event, times] : std::exchange(counts_, {})) line += ' ' + event + '=' + std::to_string(times);
    }
    say(line);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::uint64_t> counts_;
};

/// Bytes that anyone can make again from their key. Every word differs, so misplaced ones show too.
inline std::string patternOf(std::uint64_t key, std::size_t size) {
  std::string bytes(size + sizeof key, '\0');
  for (std::size_t at = 0; at < size; at += sizeof key) {
    const std::uint64_t word = (key + at) * 0x9E3779B97F4A7C15;
    std::memcpy(&bytes[at], &word, sizeof word);
  }
  bytes.resize(size);
  return bytes;
}

/// A size below 2^`bits`, as likely to be in one doubling as in another.
inline std::size_t anySize(std::mt19937_64& dice, unsigned bits) {
  return dice() % (std::size_t{2} << (dice() % bits));
}

}  // namespace chaos

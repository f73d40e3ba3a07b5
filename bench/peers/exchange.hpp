#pragma once

#include "harness/program.hpp"
#include "harness/working_set.hpp"

namespace bench {

/// A workload as another framework sees it: bytes one way, bytes back. The setting `op` is echo, fetch or upload.
struct Exchange {
  explicit Exchange(const Settings& settings)
      : fetch(settings.text("op") == "fetch"),
        upload(settings.text("op") == "upload"),
        size(settings.count("size")),
        callers(settings.count("callers", 1)),
        connections(settings.count("connections", 1)) {}

  [[nodiscard]] Payloads requests() const { return {fetch ? kBlockIdBytes : size, upload}; }
  /// What a server sends for a fetch.
  [[nodiscard]] Payloads blocks() const { return {size, fetch}; }
  void checkReply(std::size_t bytes) const { expect(bytes == (upload ? 0 : size), "a reply has the wrong size"); }

  static constexpr std::size_t kBlockIdBytes = 8;
  bool fetch;
  bool upload;
  std::size_t size;
  std::size_t callers;
  std::size_t connections;
};

}  // namespace bench

#pragma once

#include <baton/transport/stream.hpp>

#include <memory>

namespace baton::transport {

/// What a Bootstrap waits for.
enum class BootstrapStep : std::uint8_t { needsInput, needsRoom, done };

/// Authenticates one connection before any frame is delivered. The connection enforces the time limit.
class Bootstrap {
 public:
  virtual ~Bootstrap() = default;

  /// Goes as far as it can without blocking; called at the start and whenever what it waits for may have come. It may
  /// put layers over `stream`, and notes in `caller` what it has verified. Bytes that it read past its own must be
  /// readable from the stream that it leaves. An error closes the connection.
  virtual Result<BootstrapStep> advance(std::unique_ptr<Stream>& stream, Caller& caller) = 0;
};

}  // namespace baton::transport

#include "security/bootstraps.hpp"

#include <baton/base/text.hpp>

#include <array>

namespace baton::transport {

Result<BootstrapStep> SecureBootstrap::advance(std::unique_ptr<Stream>& stream, Caller& caller) {
  if (refusal_) return linger();
  if (wire_ == nullptr) wire_ = &BufferedStream::over(stream);
  try {
    if (!authenticated_) authenticated_ = authenticate(stream, caller);
    if (!orThrow(stream->flush())) return BootstrapStep::needsRoom;
    return authenticated_ ? BootstrapStep::done : BootstrapStep::needsInput;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::disconnected) return failure(error);
    refusal_ = refusal(error.what());
  }
  if (!stream || !lingers()) return failure(*refusal_);
  std::ignore = stream->flush();
  stream->endWrites();
  return linger();
}

Result<BootstrapStep> SecureBootstrap::linger() {
  constexpr std::size_t kMostDiscarded = 256 << 10;
  std::array<char, 4096> piece;  // NOLINT(*-member-init): never read.
  while (discarded_ < kMostDiscarded) {
    const auto got = wire_->read(piece);
    if (!got) break;
    if (*got == 0) return BootstrapStep::needsInput;
    discarded_ += *got;
  }
  return failure(*refusal_);
}

TlsStream& SecureBootstrap::startTls(std::unique_ptr<Stream>& stream, TlsSession session) const {
  std::shared_ptr<const TlsContext> context(credentials_, &credentials_->tls);
  stream = std::make_unique<TlsStream>(std::move(stream), std::move(context), std::move(session));
  return static_cast<TlsStream&>(*stream);
}

std::optional<Frame> SecureBootstrap::receiveFrame(BufferedStream& from, std::size_t limit) {
  const std::string_view prefix = from.peek(kFramePrefixSize);
  if (prefix.size() < kFramePrefixSize) return std::nullopt;
  SparkReader in(prefix);
  const auto size = static_cast<std::uint64_t>(in.i64());
  const auto type = static_cast<FrameType>(in.u8());
  if (size < kFramePrefixSize || size > limit) {
    throw refusal("the peer sent no frame of Spark's handshakes, which have at most " + formatBytes(limit));
  }
  const std::string_view whole = from.peek(size);
  if (whole.size() < size) return std::nullopt;
  Frame frame = orThrow(decodeFrame(type, Buffer(std::string(whole.substr(kFramePrefixSize)))));
  from.skip(size);
  return frame;
}

void SecureBootstrap::sendFrame(BufferedStream& to, const Frame& frame) {
  EncodedFrame encoded = orThrow(encodeFrame(frame));
  orThrow(to.send(encoded.head.append(encoded.body.view())));
}

}  // namespace baton::transport

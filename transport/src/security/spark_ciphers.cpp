#include "security/spark_ciphers.hpp"

#include <baton/transport/spark_encoding.hpp>

#include <algorithm>

#include "security/crypto.hpp"
#include "security/encrypted_stream.hpp"

namespace baton::transport {
namespace {

/// The handshake settles neither, so a difference first shows in the bytes after it.
Error cipherMismatch() {
  return refusal("the peer's bytes do not decrypt: its cipher or engineVersion differs from SparkAuthOptions");
}

class SparkCtrStream final : public EncryptedStream {
 public:
  SparkCtrStream(std::unique_ptr<Stream> lower, std::string_view key, std::string_view readIv, std::string_view writeIv)
      : EncryptedStream(std::move(lower)),
        reading_(AesCipher::Mode::ctr, key, readIv),
        writing_(AesCipher::Mode::ctr, key, writeIv) {}

 private:
  std::size_t seal(std::string_view plain, std::span<char> into) override {
    writing_.update(plain, into.data());
    return plain.size();
  }

  void open(std::string_view& sealed, std::span<char>& room) override {
    const std::size_t size = std::min(sealed.size(), room.size());
    reading_.update(sealed.substr(0, size), room.data());
    // Every frame begins with four zero bytes. Checking the first also stops one who replays a recorded handshake.
    for (std::size_t i = 0; i < size && zerosDue_ > 0; ++i, --zerosDue_) {
      if (room[i] != 0) throw cipherMismatch();
    }
    sealed.remove_prefix(size);
    room = room.subspan(size);
  }

  AesCipher reading_;
  AesCipher writing_;
  int zerosDue_ = 4;
};

/// A message is its whole size as an i64, a header, and segments that each end in a tag. The header is its own size as
/// one byte, a salt as long as the key, and the start of each segment's nonce.
class SparkGcmStream final : public EncryptedStream {
 public:
  SparkGcmStream(std::unique_ptr<Stream> lower, std::string_view key) : EncryptedStream(std::move(lower)), key_(key) {}

 private:
  static constexpr std::size_t kCountSize = 8;
  static constexpr std::size_t kNoncePrefixSize = 7;
  static constexpr std::size_t kSegmentSize = 32 << 10;
  /// Without a bound, one random head in 512 would pass, and the bytes of another cipher would be waited on.
  static constexpr std::int64_t kLongestMessage = std::int64_t{1} << 40;

  /// The key and nonces of one message.
  struct Message {
    std::string key;
    std::string noncePrefix;
    std::uint32_t segments = 0;

    std::string nextNonce(bool last) {
      return SparkWriter().raw(noncePrefix).i32(static_cast<std::int32_t>(segments++)).u8(last ? 1 : 0).take();
    }
  };

  [[nodiscard]] std::size_t headSize() const { return kCountSize + 1 + key_.size() + kNoncePrefixSize; }

  [[nodiscard]] Message messageOf(std::string_view head) const {
    const std::string_view salt = head.substr(kCountSize + 1, key_.size());
    return {deriveKey(key_, salt, head.substr(0, kCountSize), key_.size()),
            std::string(head.substr(head.size() - kNoncePrefixSize))};
  }

  std::size_t seal(std::string_view plain, std::span<char> into) override {
    std::string bytes = SparkWriter()
                            .i64(static_cast<std::int64_t>(headSize() + plain.size() + kGcmTagSize))
                            .u8(static_cast<std::uint8_t>(headSize() - kCountSize))
                            .raw(randomBytes(key_.size() + kNoncePrefixSize))
                            .take();
    Message message = messageOf(bytes);
    bytes += sealGcm(message.key, message.nextNonce(true), "", plain);
    return bytes.copy(into.data(), into.size());
  }

  void open(std::string_view& sealed, std::span<char>& room) override {
    for (;;) {
      const std::size_t delivered = plain_.copy(room.data(), room.size());
      dropFront(plain_, delivered);
      room = room.subspan(delivered);
      if (room.empty() || sealed.empty()) return;

      const std::size_t wanted = due_ == 0 ? headSize() : std::min<std::uint64_t>(due_, kSegmentSize);
      const std::string_view part = sealed.substr(0, wanted - partial_.size());
      partial_ += part;
      sealed.remove_prefix(part.size());
      if (partial_.size() < wanted) return;
      due_ == 0 ? openHead() : openSegment();
      dropFront(partial_, wanted);
    }
  }

  void openHead() {
    SparkReader in(partial_);
    const std::int64_t size = in.i64();
    if (std::cmp_less(size, headSize()) || size > kLongestMessage || in.u8() != headSize() - kCountSize) {
      throw undecipherable();
    }
    due_ = static_cast<std::uint64_t>(size) - headSize();
    incoming_ = messageOf(partial_);
  }

  void openSegment() {
    due_ -= partial_.size();
    auto plain = openGcm(incoming_.key, incoming_.nextNonce(due_ == 0), "", partial_);
    if (!plain) throw undecipherable();
    plain_ = std::move(*plain);
    proven_ = true;
  }

  [[nodiscard]] Error undecipherable() const {
    return proven_ ? Error(ErrorCode::disconnected, "encrypted bytes were changed on their way") : cipherMismatch();
  }

  [[nodiscard]] bool holdsPlainBytes() const override { return !plain_.empty(); }

  std::string key_;
  Message incoming_;
  std::uint64_t due_ = 0;  // Of the incoming message's segments.
  std::string partial_;    // Of a head or a segment.
  std::string plain_;
  bool proven_ = false;
};

}  // namespace

std::unique_ptr<Stream> sparkCtrStream(std::unique_ptr<Stream> lower, std::string_view key, std::string_view readIv,
                                       std::string_view writeIv) {
  return std::make_unique<SparkCtrStream>(std::move(lower), key, readIv, writeIv);
}

std::unique_ptr<Stream> sparkGcmStream(std::unique_ptr<Stream> lower, std::string_view key) {
  return std::make_unique<SparkGcmStream>(std::move(lower), key);
}

}  // namespace baton::transport

#pragma once

#include <baton/base/buffer_pool.hpp>
#include <baton/serialization/cereal_bridge.hpp>

#include <cstring>

namespace baton {

/// Writes one message. Its Buffers are not copied: they become attachments, to be sent after the payload.
/// Throws Error with `tooLarge` past the size or nesting limit.
class OutputArchive {
 public:
  /// The largest size that the format's 32-bit lengths and a frame can hold.
  static constexpr std::size_t kLargest = (std::size_t{1} << 31) - 1024;

  explicit OutputArchive(std::size_t limit = kLargest, const BufferPool* pool = nullptr)
      : limit_(std::min(limit, kLargest)), pool_(pool) {
    capacity_ = std::min(inline_.size(), limit_);
  }

  template <class... Values>
  OutputArchive& operator()(const Values&... values) {
    (write(values), ...);
    return *this;
  }
  OutputArchive(const OutputArchive&) = delete;
  OutputArchive& operator=(const OutputArchive&) = delete;
  ~OutputArchive() = default;

  [[nodiscard]] std::string_view payload() const { return {data_, size_}; }
  /// The payload as a Buffer, without copying a large one. Nothing may be written afterwards.
  [[nodiscard]] Buffer releasePayload();
  [[nodiscard]] std::vector<Buffer>& attachments() { return attachments_; }
  /// Payload and attachments together.
  [[nodiscard]] std::size_t totalSize() const { return size_ + attachedSize_; }

  void writeBytes(const void* bytes, std::size_t count) {
    if (count > capacity_ - size_) grow(count);
    if (count != 0) std::memcpy(data_ + size_, bytes, count);
    size_ += count;
  }
  void writeLength(std::uint64_t length) {
    if (length > kLargest) throwTooLarge();
    write(static_cast<std::uint32_t>(length));
  }

 private:
  detail::CerealOutput& bridge() { return bridge_ ? *bridge_ : bridge_.emplace(*this); }

  template <class T>
  void writeCustom(const T& value) {
    writeStruct([&] { detail::kIsVersioned<T> ? detail::CerealOutput(*this).expand(value) : bridge().expand(value); });
  }

  template <class T>
  void write(const T& value) {
    if constexpr (detail::kIsWrapper<T>) {
      bridge().expand(value);
    } else if constexpr (detail::BaseClassWrapper<T>) {
      writeCustom(value);
    } else {
      detail::requireSupported<T>();
      writeValue(value);
    }
  }

  template <class T, detail::Kind K = detail::kKindOf<T>>
  void writeValue(const T& value) {
    using enum detail::Kind;
    if constexpr (K == number) {
      writeBytes(&value, sizeof value);
    } else if constexpr (K == text) {
      writeLength(value.size());
      writeBytes(value.data(), value.size());
    } else if constexpr (K == buffer) {
      attach(value);
    } else if constexpr (K == optional) {
      write(static_cast<bool>(value));
      if (value) write(*value);
    } else if constexpr (K == plain) {
      writeStruct([&] { detail::withFields(value, *this); });
    } else if constexpr (K == custom) {
      writeCustom(value);
    } else if constexpr (K != unsupported) {
      bridge().expand(value);
    }
  }

  template <class WriteFields>
  void writeStruct(const WriteFields& writeFields) {
    if (++depth_ > kMaxNesting) throwTooDeep();
    write(std::uint32_t{0});
    const std::size_t start = size_;
    writeFields();
    const auto length = static_cast<std::uint32_t>(size_ - start);
    std::memcpy(data_ + start - sizeof length, &length, sizeof length);
    --depth_;
  }

  void grow(std::size_t extra);
  void attach(const Buffer& buffer);
  [[noreturn]] void throwTooLarge() const;
  [[noreturn]] static void throwTooDeep();

  std::array<char, 512> inline_;  // NOLINT(*-member-init): written before it is read.
  MutableBuffer spilled_;
  char* data_ = inline_.data();
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  std::size_t limit_;
  const BufferPool* pool_;
  std::vector<Buffer> attachments_;
  std::size_t attachedSize_ = 0;
  unsigned depth_ = 0;
  std::optional<detail::CerealOutput> bridge_;
};

namespace detail {

template <class... Values>
CerealOutput& CerealOutput::operator()(const Values&... values) {
  archive(values...);
  return *this;
}

/// cereal's hooks for its wrappers and for numbers that it writes by itself.
/// @{
template <class T>
void save(CerealOutput& bridge, const cereal::SizeTag<T>& tag) {
  bridge.archive.writeLength(tag.size);
}
template <class T>
void save(CerealOutput& bridge, const cereal::BinaryData<T>& bytes) {
  bridge.archive.writeBytes(bytes.data, bytes.size);
}
template <class T>
  requires std::is_arithmetic_v<T>
void save(CerealOutput& bridge, const T& number) {
  bridge(number);
}
/// @}

}  // namespace detail
}  // namespace baton

#pragma once

#include <baton/base/error.hpp>

#include <endian.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace baton {

/// Reads Spark's encodings: big-endian integers and counted bytes. Throws Error with `badMessage` at the end of input.
class SparkReader {
 public:
  explicit SparkReader(std::string_view bytes) : rest_(bytes) {}

  std::uint8_t u8() { return fixed<std::uint8_t>(); }
  std::int32_t i32() { return static_cast<std::int32_t>(be32toh(fixed<std::uint32_t>())); }
  std::int64_t i64() { return static_cast<std::int64_t>(be64toh(fixed<std::uint64_t>())); }
  /// An array's length, checked against what is left given that each element takes at least `bytesEach`.
  std::size_t count(std::size_t bytesEach) {
    const std::int32_t claimed = i32();
    if (claimed < 0 || static_cast<std::size_t>(claimed) > rest_.size() / bytesEach) truncated();
    return static_cast<std::size_t>(claimed);
  }
  /// A string or byte array.
  std::string_view bytes() { return take(count(1)); }
  /// The next `size` bytes.
  std::string_view take(std::size_t size) {
    if (size > rest_.size()) truncated();
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }
  /// What has not been read.
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  template <class T>
  T fixed() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  [[noreturn]] static void truncated() { throw Error(ErrorCode::badMessage, "the bytes end in the middle of a field"); }

  std::string_view rest_;
};

/// Writes what SparkReader reads.
class SparkWriter {
 public:
  SparkWriter& u8(std::uint8_t value) { return fixed(value); }
  SparkWriter& i32(std::int32_t value) { return fixed(htobe32(static_cast<std::uint32_t>(value))); }
  SparkWriter& i64(std::int64_t value) { return fixed(htobe64(static_cast<std::uint64_t>(value))); }
  /// An array's length.
  SparkWriter& count(std::size_t elements) { return i32(static_cast<std::int32_t>(elements)); }
  /// A string or byte array.
  SparkWriter& bytes(std::string_view value) { return count(value.size()).raw(value); }
  /// Bytes with no count.
  SparkWriter& raw(std::string_view value) {
    written_ += value;
    return *this;
  }

  [[nodiscard]] std::size_t size() const { return written_.size(); }
  /// Hands over all that was written.
  [[nodiscard]] std::string take() { return std::exchange(written_, {}); }

 private:
  template <class T>
  SparkWriter& fixed(T value) {
    return raw({reinterpret_cast<const char*>(&value), sizeof value});
  }

  std::string written_;
};

}  // namespace baton

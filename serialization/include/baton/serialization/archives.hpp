#pragma once

#include <baton/base/buffer_pool.hpp>
#include <baton/serialization/kind.hpp>

#include <cereal/types/array.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/deque.hpp>
#include <cereal/types/forward_list.hpp>
#include <cereal/types/list.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/tuple.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/unordered_set.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include <bit>
#include <cstring>
#include <limits>

namespace baton {

static_assert(std::endian::native == std::endian::little, "numbers travel as a little-endian machine stores them");

/// How deep structs may nest in one message.
inline constexpr unsigned kMaxNesting = 256;

class InputArchive;
class OutputArchive;

namespace detail {

/// The archives that cereal and `serialize` functions see. They pass each value back to Baton's own, and are made only
/// when needed, since cereal's tables cost as much to set up as a small message does to write.
/// @{
class CerealOutput : public cereal::OutputArchive<CerealOutput> {
 public:
  explicit CerealOutput(baton::OutputArchive& owner) : cereal::OutputArchive<CerealOutput>(this), archive(owner) {}

  template <class... Values>
  CerealOutput& operator()(const Values&... values);
  template <class T>
  CerealOutput& operator&(const T& value) {
    return (*this)(value);
  }
  /// Has cereal take `value` apart.
  template <class T>
  void expand(const T& value) {
    cereal::OutputArchive<CerealOutput>::operator()(value);
  }

  baton::OutputArchive& archive;
};

class CerealInput : public cereal::InputArchive<CerealInput> {
 public:
  explicit CerealInput(baton::InputArchive& owner) : cereal::InputArchive<CerealInput>(this), archive(owner) {}

  template <class... Values>
  CerealInput& operator()(Values&&... values);
  template <class T>
  CerealInput& operator&(T&& value) {
    return (*this)(value);
  }
  /// Has cereal put `value` together.
  template <class T>
  void expand(T& value) {
    cereal::InputArchive<CerealInput>::operator()(value);
  }

  baton::InputArchive& archive;
};
/// @}

/// cereal writes a class's version once for each archive. A reader that skipped that place would misread the rest, so
/// each such value gets an archive of its own.
template <class T>
inline constexpr bool kIsVersioned =
    std::disjunction_v<cereal::traits::has_member_versioned_serialize<T, CerealOutput>,
                       cereal::traits::has_non_member_versioned_serialize<T, CerealOutput>,
                       cereal::traits::has_member_versioned_save<T, CerealOutput>,
                       cereal::traits::has_non_member_versioned_save<T, CerealOutput>,
                       cereal::traits::has_member_versioned_save_minimal<T, CerealOutput>,
                       cereal::traits::has_non_member_versioned_save_minimal<T, CerealOutput>>;
template <BaseClassWrapper T>
inline constexpr bool kIsVersioned<T> = kIsVersioned<std::remove_pointer_t<decltype(T::base_ptr)>>;

}  // namespace detail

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

/// What a type that refers to its surroundings, as a ref does to its RpcEnv, is decoded against.
class DecodeContext {
 public:
  virtual ~DecodeContext() = default;

  /// Decoding may allocate this many times the message's size, and 16 MiB more.
  std::size_t allocationFactor = 64;
};

/// Reads one message, which may be hostile. Throws on bad input, and never allocates past its budget.
class InputArchive {
 public:
  explicit InputArchive(std::string_view payload, Buffer attachments = {}, DecodeContext* context = nullptr)
      : next_(payload.data()),
        end_(next_ + payload.size()),
        attachments_(std::move(attachments)),
        context_(context),
        budget_(kBaseBudget + (payload.size() * (context != nullptr ? context->allocationFactor : kDefaultFactor))) {}

  template <class... Values>
  InputArchive& operator()(Values&&... values) {
    (read(values), ...);
    return *this;
  }
  InputArchive(const InputArchive&) = delete;
  InputArchive& operator=(const InputArchive&) = delete;
  ~InputArchive() = default;

  /// Null outside an RpcEnv.
  [[nodiscard]] DecodeContext* context() const { return context_; }

  void readBytes(void* into, std::size_t count) {
    const char* bytes = take(count);
    if (count != 0) std::memcpy(into, bytes, count);
  }
  /// A count of things that each take a byte or more.
  std::uint32_t readLength() {
    std::uint32_t length = 0;
    readBytes(&length, sizeof length);
    if (length > remaining()) reject("a length is larger than the bytes that follow it");
    return length;
  }

 private:
  static constexpr std::size_t kBaseBudget = std::size_t{16} << 20;
  static constexpr std::size_t kDefaultFactor = 64;
  static constexpr std::size_t kNodeOverhead = 48;

  detail::CerealInput& bridge() { return bridge_ ? *bridge_ : bridge_.emplace(*this); }

  template <class T>
  void readCustom(T& value) {
    readStruct([&] { detail::kIsVersioned<T> ? detail::CerealInput(*this).expand(value) : bridge().expand(value); });
  }

  template <class T>
  void read(T& value) {
    // A field that the sender's version lacks keeps its default.
    if (betweenFields_ && next_ == end_) return keepDefault(std::addressof(value));
    if constexpr (detail::kIsWrapper<T>) {
      bridge().expand(value);
    } else if constexpr (detail::BaseClassWrapper<T>) {
      readCustom(value);
    } else {
      const bool wasBetweenFields = std::exchange(betweenFields_, false);
      readValue(value);
      betweenFields_ = wasBetweenFields;
    }
  }

  template <class T, detail::Kind K = detail::kKindOf<T>>
  void readValue(T& value) {
    using enum detail::Kind;
    if constexpr (std::is_same_v<T, bool>) {
      value = readBool();
    } else if constexpr (K == number) {
      readBytes(&value, sizeof value);
    } else if constexpr (K == text) {
      const std::uint32_t length = readLength();
      value = std::string(take(length), length);
    } else if constexpr (K == buffer) {
      value = readAttachment();
    } else if constexpr (K == optional) {
      readOptional(value);
    } else if constexpr (K == plain) {
      readStruct([&] { detail::withFields(value, *this); });
    } else if constexpr (K == custom) {
      readCustom(value);
    } else if constexpr (std::is_same_v<T, std::vector<bool>>) {
      value.assign(readLength(), false);
      for (auto bit : value) bit = readBool();
    } else if constexpr (K == container) {
      readContainer(value);
    } else if constexpr (K != unsupported) {
      readFixed(value);
    }
  }

  template <class Container>
  void readContainer(Container& container) {
    // cereal sizes a container before reading it, so the charge comes first.
    const char* start = next_;  // NOLINTNEXTLINE(bugprone-string-constructor,modernize-use-nullptr): 0 is an index.
    constexpr bool kHasNodes = !requires { container[0]; } || requires { typename Container::key_type; };
    charge(readLength(), sizeof(typename Container::value_type) + (kHasNodes ? kNodeOverhead : 0));
    next_ = start;
    container.clear();  // Elements of a default value must not show through.
    bridge().expand(container);
  }

  template <class T>
  void readFixed(T& value) {
    if constexpr (requires { requires std::is_same_v<std::remove_cvref_t<decltype(value[0])>, bool>; }) {
      for (bool& element : value) element = readBool();  // cereal would copy the bytes unchecked.
    } else {
      bridge().expand(value);
    }
  }

  template <class T>
  void readOptional(std::optional<T>& value) {
    value.reset();
    if (readBool()) read(value.emplace(T{}));
  }

  template <class T>
  void readOptional(std::unique_ptr<T>& value) {
    value.reset();
    if (!readBool()) return;
    charge(1, sizeof(T));
    value = std::make_unique<T>();
    read(*value);
  }

  template <class ReadFields>
  void readStruct(const ReadFields& readFields) {
    if (++depth_ > kMaxNesting) reject("structs nest deeper than 256 levels");
    const std::uint32_t length = readLength();
    const char* outerEnd = std::exchange(end_, next_ + length);
    const bool wasBetweenFields = std::exchange(betweenFields_, true);
    readFields();
    betweenFields_ = wasBetweenFields;
    next_ = std::exchange(end_, outerEnd);  // Skips fields that this version lacks.
    --depth_;
  }

  [[nodiscard]] std::size_t remaining() const { return static_cast<std::size_t>(end_ - next_); }
  const char* take(std::size_t count) {
    if (count > remaining()) reject("the bytes end in the middle of a value");
    return std::exchange(next_, next_ + count);
  }
  bool readBool() {
    const char byte = *take(1);
    if (byte != 0 && byte != 1) reject("a bool is neither 0 nor 1");
    return byte == 1;
  }
  /// Does nothing, out of the compiler's sight: g++ would warn that cereal's own variables may stay uninitialised.
  static void keepDefault(void* field);
  Buffer readAttachment();
  void charge(std::size_t count, std::size_t bytesEach);
  [[noreturn]] static void reject(const char* reason);

  const char* next_;
  const char* end_;  // Of the innermost struct.
  Buffer attachments_;
  DecodeContext* context_;
  std::size_t budget_;
  unsigned depth_ = 0;
  bool betweenFields_ = false;
  std::optional<detail::CerealInput> bridge_;
};

namespace detail {

template <class... Values>
CerealOutput& CerealOutput::operator()(const Values&... values) {
  archive(values...);
  return *this;
}

template <class... Values>
CerealInput& CerealInput::operator()(Values&&... values) {
  archive(values...);
  return *this;
}

/// cereal's hooks for its wrappers and for numbers that it writes by itself.
/// @{
template <class Archive, class T>
  requires std::is_same_v<Archive, CerealOutput> || std::is_same_v<Archive, CerealInput>
void serialize(Archive& bridge, cereal::NameValuePair<T>& pair) {
  bridge(pair.value);
}
template <class T>
void save(CerealOutput& bridge, const cereal::SizeTag<T>& tag) {
  bridge.archive.writeLength(tag.size);
}
template <class T>
void load(CerealInput& bridge, cereal::SizeTag<T>& tag) {
  tag.size = bridge.archive.readLength();
}
template <class T>
void save(CerealOutput& bridge, const cereal::BinaryData<T>& bytes) {
  bridge.archive.writeBytes(bytes.data, bytes.size);
}
template <class T>
void load(CerealInput& bridge, cereal::BinaryData<T>& bytes) {
  bridge.archive.readBytes(bytes.data, bytes.size);
}
template <class T>
  requires std::is_arithmetic_v<T>
void save(CerealOutput& bridge, const T& number) {
  bridge(number);
}
template <class T>
  requires std::is_arithmetic_v<T>
void load(CerealInput& bridge, T& number) {
  bridge(number);
}
/// @}

}  // namespace detail
}  // namespace baton

CEREAL_SETUP_ARCHIVE_TRAITS(baton::detail::CerealInput, baton::detail::CerealOutput)

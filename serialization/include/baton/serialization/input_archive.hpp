#pragma once

#include <baton/serialization/cereal_bridge.hpp>

#include <cstring>

namespace baton {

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
  /// From this size on malloc recycles nothing, and faulting small pages in takes longer than all else in a call.
  static constexpr std::size_t kHugeValue = std::size_t{32} << 20;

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
      value = length < kHugeValue ? std::string(take(length), length) : readHugeText(length);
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
    constexpr std::size_t kElementSize = sizeof(typename Container::value_type);
    const std::size_t count = readLength();
    charge(count, kElementSize + (kHasNodes ? kNodeOverhead : 0));
    next_ = start;
    container.clear();  // Elements of a default value must not show through.
    if constexpr (requires { container.reserve(count), container.data(); }) {
      container.reserve(count);
      if (count * kElementSize >= kHugeValue) detail::preferHugePages(container.data(), count * kElementSize);
    }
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
  std::string readHugeText(std::size_t length);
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
CerealInput& CerealInput::operator()(Values&&... values) {
  archive(values...);
  return *this;
}

/// cereal's hooks for its wrappers and for numbers that it reads by itself.
/// @{
template <class T>
void load(CerealInput& bridge, cereal::SizeTag<T>& tag) {
  tag.size = bridge.archive.readLength();
}
template <class T>
void load(CerealInput& bridge, cereal::BinaryData<T>& bytes) {
  bridge.archive.readBytes(bytes.data, bytes.size);
}
template <class T>
  requires std::is_arithmetic_v<T>
void load(CerealInput& bridge, T& number) {
  bridge(number);
}
/// @}

}  // namespace detail
}  // namespace baton

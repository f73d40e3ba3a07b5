#pragma once

#include <baton/serialization/shape.hpp>

namespace baton {

/// A message that is asked, since it names its `Reply`. Any other is sent.
template <class M>
concept Request = requires { typename M::Reply; };

/// Writes the value at an address, whose type the function knows.
using Encode = void (*)(OutputArchive& archive, const void* value);

/// The layouts of a message and its Reply.
struct MessageShapes {
  std::string message;
  std::string reply;  ///< Empty for a message that is sent.
};

/// What is known about a message's type at run time.
struct MessageType {
  std::string name;    ///< The qualified name, or the type's `kName`.
  std::uint64_t hash;  ///< Of the name; the same in every build.
  const std::type_info* native;
  Encode encode;
  bool isAsked;
  /// Its first call runs the type's own `serialize`, which a message that stays in the process never needs.
  const MessageShapes& (*shapes)();
};

/// The 64-bit FNV-1a hash of a message's name.
std::uint64_t hashOfName(std::string_view name);

namespace detail {

std::string qualifiedName(const std::type_info& type);

template <class T>
void encodeValue(OutputArchive& archive, const void* value) {
  archive(*static_cast<const T*>(value));
}

template <class M>
const MessageShapes& shapesOf() {
  // Never destroyed, for the same reason as in messageType.
  static const auto* const shapes = [] {
    std::string reply;
    if constexpr (Request<M>) reply = shapeOf<typename M::Reply>();
    return new MessageShapes{shapeOf<M>(), std::move(reply)};
  }();
  return *shapes;
}

template <class M>
MessageType describeMessage() {
  MessageType type{{}, 0, &typeid(M), &encodeValue<M>, Request<M>, &shapesOf<M>};
  if constexpr (requires { std::string(M::kName); }) {
    type.name = std::string(M::kName);
  } else {
    type.name = qualifiedName(typeid(M));
  }
  type.hash = hashOfName(type.name);
  return type;
}

}  // namespace detail

/// The one description of `M`.
template <class M>
const MessageType& messageType() {
  // Never destroyed: a global RpcEnv may use it while the program exits.
  static const auto* const type = new MessageType(detail::describeMessage<M>());
  return *type;
}

/// `value` as one run of bytes, for storing. Its Buffers are copied.
std::string toBytes(Encode encode, const void* value);
/// `value` as one run of bytes, for storing. Its Buffers are copied.
template <Serializable T>
std::string toBytes(const T& value) {
  return toBytes(&detail::encodeValue<T>, &value);
}

namespace detail {
InputArchive openBytes(std::string_view bytes);
}  // namespace detail

/// Reads what `toBytes` wrote, or fails with `badMessage`. Fields may have been appended on either side.
template <Serializable T>
Result<T> fromBytes(std::string_view bytes) {
  try {
    T value{};
    detail::openBytes(bytes)(value);
    return value;
  } catch (const std::exception& exception) {
    return failure(ErrorCode::badMessage, exception.what());
  }
}

}  // namespace baton

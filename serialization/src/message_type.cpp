#include <baton/serialization/message_type.hpp>

#include <cereal/details/util.hpp>

namespace baton {

std::uint64_t hashOfName(std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

std::string detail::qualifiedName(const std::type_info& type) { return cereal::util::demangle(type.name()); }

// The stored form is the payload's length, the payload, then the attachments.
std::string toBytes(Encode encode, const void* value) {
  OutputArchive archive;
  encode(archive, value);
  const auto length = static_cast<std::uint32_t>(archive.payload().size());
  std::string bytes(sizeof length, '\0');
  std::memcpy(bytes.data(), &length, sizeof length);
  bytes += archive.payload();
  for (const Buffer& attachment : archive.attachments()) bytes += attachment.view();
  return bytes;
}

InputArchive detail::openBytes(std::string_view bytes) {
  const std::uint32_t length = InputArchive(bytes).readLength();
  bytes.remove_prefix(sizeof length);
  const std::string_view attachments = bytes.substr(length);
  return InputArchive(bytes.substr(0, length), attachments.empty() ? Buffer() : Buffer(std::string(attachments)));
}

}  // namespace baton

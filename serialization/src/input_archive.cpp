#include <baton/serialization/input_archive.hpp>

namespace baton {

void InputArchive::keepDefault(void* /*field*/) {}

std::string InputArchive::readHugeText(std::size_t length) {
  std::string text;
  text.reserve(length);
  detail::preferHugePages(text.data(), length);
  text.append(take(length), length);
  return text;
}

Buffer InputArchive::readAttachment() {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  (*this)(offset, size);
  if (std::uint64_t{offset} + size > attachments_.size()) reject("a Buffer lies outside the message");
  return size == 0 ? Buffer() : attachments_.slice(offset, size);
}

void InputArchive::charge(std::size_t count, std::size_t bytesEach) {
  if (count > budget_ / bytesEach) reject("decoding would allocate too much (RpcEnvConfig::decodeAllocationFactor)");
  budget_ -= count * bytesEach;
}

void InputArchive::reject(const char* reason) { throw Error(ErrorCode::badMessage, reason); }

}  // namespace baton

#include <baton/base/text.hpp>
#include <baton/serialization/output_archive.hpp>

namespace baton {

Buffer OutputArchive::releasePayload() {
  if (data_ == inline_.data()) return Buffer(std::string(payload()));
  return std::move(spilled_).freeze(size_);
}

void OutputArchive::grow(std::size_t extra) {
  const std::size_t room = limit_ - attachedSize_;
  if (extra > room - size_) throwTooLarge();
  // The slack keeps the few fields after one large value from doubling it.
  constexpr std::size_t kSlack = 1024;
  capacity_ = std::min(room, std::max(size_ * 4, size_ + extra + kSlack));
  MutableBuffer larger = pool_ != nullptr ? pool_->allocate(capacity_) : MutableBuffer(capacity_);
  std::memcpy(larger.data(), data_, size_);
  spilled_ = std::move(larger);
  data_ = spilled_.data();
}

void OutputArchive::attach(const Buffer& buffer) {
  // The offset is explicit, so that a reader may skip a Buffer field that it does not know.
  writeLength(attachedSize_);
  writeLength(buffer.size());
  if (buffer.size() > limit_ - totalSize()) throwTooLarge();
  attachedSize_ += buffer.size();
  capacity_ = std::min(capacity_, limit_ - attachedSize_);
  if (!buffer.empty()) attachments_.push_back(buffer);
}

void OutputArchive::throwTooLarge() const {
  throw Error(ErrorCode::tooLarge, "larger than " + formatBytes(limit_) + " (RpcEnvConfig::maxMessageSize)");
}

void OutputArchive::throwTooDeep() {
  throw Error(ErrorCode::tooLarge, "structs nest deeper than " + std::to_string(kMaxNesting) + " levels");
}

}  // namespace baton

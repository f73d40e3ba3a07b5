#pragma once

#include <baton/base/buffer_pool.hpp>
#include <baton/rpc/future.hpp>

namespace baton::blocks {

/// A pipe, socket or device, whose other end may stall for ever. Every wait for it ends with an Error once `alive` has
/// failed, so that neither a cancellation nor a shutdown waits for that end. Only a write to a user's terminal, or to
/// a pipe that cannot be opened anew, may still block. Every failure throws.
class Descriptor {
 public:
  /// A copy of the user's `fd`.
  static Result<UniqueFd> duplicate(int fd);

  /// `name` stands in errors.
  Descriptor(UniqueFd fd, std::string name, Future<void> alive);
  /// Opens `path` for writing. For a FIFO it waits until there is a reader.
  Descriptor(const std::filesystem::path& path, Future<void> alive);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Short only at the end of the input.
  [[nodiscard]] Buffer read(std::uint64_t size, const BufferPool& pool) const;
  void write(std::string_view bytes);

 private:
  void requireAlive() const;
  void await(short event) const;
  void prepareWrites();

  UniqueFd fd_;
  std::string name_;
  Future<void> alive_;
  std::optional<bool> isSocket_;  // Known from the first write on.
};

}  // namespace baton::blocks

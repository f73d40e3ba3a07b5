#include "client/block_sink.hpp"

#include "writable_file.hpp"

#include <fcntl.h>

namespace baton::blocks {
namespace {

class MemorySink final : public BlockSink {
 public:
  explicit MemorySink(BufferPool pool) : pool_(std::move(pool)) {}

  void start(std::uint64_t size, std::uint64_t /*version*/) override {
    bytes_ = pool_.allocate(size);
    written_ = 0;
  }
  void write(std::string_view bytes, std::span<const std::uint32_t> /*checksums*/) override {
    bytes.copy(bytes_.data() + written_, bytes.size());  // g++ 12 makes std::ranges::copy a loop over single bytes.
    written_ += bytes.size();
  }
  Buffer finish() override { return std::move(bytes_).freeze(); }

 private:
  BufferPool pool_;
  MutableBuffer bytes_;
  std::uint64_t written_ = 0;
};

class TemporaryFileSink final : public BlockSink {
 public:
  explicit TemporaryFileSink(std::string directory) : directory_(std::move(directory)) {}

  void start(std::uint64_t /*size*/, std::uint64_t /*version*/) override {
    file_ = WritableFile(FileSystem::native(), directory_, O_TMPFILE | O_RDWR | O_EXCL);
    written_ = 0;
  }
  void write(std::string_view bytes, std::span<const std::uint32_t> /*checksums*/) override {
    file_.write(written_, bytes);
    written_ += bytes.size();
  }
  Buffer finish() override { return Buffer::fromFile(file_.reader(), 0, written_); }

 private:
  std::string directory_;
  WritableFile file_;
  std::uint64_t written_ = 0;
};

class DescriptorSink final : public BlockSink {
 public:
  explicit DescriptorSink(Descriptor output) : output_(std::move(output)) {}

  void start(std::uint64_t /*size*/, std::uint64_t /*version*/) override {
    if (!written_) return;
    throw Error(ErrorCode::io,
                "it has to be fetched again from its start, but a part has already been written to " + output_.name());
  }
  void write(std::string_view bytes, std::span<const std::uint32_t> /*checksums*/) override {
    output_.write(bytes);
    written_ = written_ || !bytes.empty();
  }
  Buffer finish() override { return {}; }

 private:
  Descriptor output_;
  bool written_ = false;
};

}  // namespace

std::unique_ptr<BlockSink> memorySink(BufferPool pool) { return std::make_unique<MemorySink>(std::move(pool)); }

std::unique_ptr<BlockSink> temporaryFileSink(const std::filesystem::path& directory) {
  return std::make_unique<TemporaryFileSink>(directory);
}

std::unique_ptr<BlockSink> descriptorSink(Descriptor output) {
  return std::make_unique<DescriptorSink>(std::move(output));
}

}  // namespace baton::blocks

#include "client/block_sink.hpp"

#include <baton/base/text.hpp>

#include "store/record.hpp"
#include "writable_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

// A partial file is the block's bytes at their final offsets, then the checksum of each chunk that has arrived, then a
// PartialTrailer. Nothing is synced, so going on starts by checking the chunks against those checksums.
namespace baton::blocks {
namespace {

constexpr std::uint64_t kPartialMagic = 0x5452'4150'4e4f'5442;  // "BTONPART"

struct PartialTrailer {
  std::uint64_t magic;
  std::uint64_t idChecksum;
  std::uint64_t size;
  std::uint64_t version;
};

std::uint64_t checksumOffset(std::uint64_t blockSize, std::uint64_t position) {
  return blockSize + (chunkCount(position) * sizeof(std::uint32_t));
}

std::filesystem::path partialPath(const std::filesystem::path& path, std::string_view variant) {
  constexpr std::size_t kLongestKept = 200;  // Leaves room for the rest within a name's 255 bytes.
  std::string name = path.filename();
  if (name.size() > kLongestKept) name = fmt::format("{}{:08x}", name.substr(0, kLongestKept), crc32c(name));
  return path.parent_path() / fmt::format(".{}{}.baton-partial", name, variant);
}

/// Whether nobody else is fetching to the file, and it still has its name. One that was not `created` just now must be
/// this user's alone.
bool claim(const WritableFile& file, bool created) {
  struct stat opened{};
  struct stat named{};
  const bool locked = flock(file.fd(), LOCK_EX | LOCK_NB) == 0 || (created && errno != EWOULDBLOCK);
  return locked && fstat(file.fd(), &opened) == 0 && lstat(file.path().c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino &&
         (created || (S_ISREG(opened.st_mode) && opened.st_nlink == 1 && opened.st_uid == geteuid()));
}

class NamedFileSink final : public BlockSink {
 public:
  NamedFileSink(std::filesystem::path path, std::optional<mode_t> mode, std::string_view id)
      : path_(std::move(path)), mode_(mode), idChecksum_(crc32c(id)) {}
  ~NamedFileSink() override {
    if (file_ && (!resumable_ || written_ == 0)) unlink(file_.path().c_str());
  }

  FetchedPart recover() override {
    if (access(partialPath(path_, "").c_str(), F_OK) != 0 || !openPartial(false)) return {};
    const std::shared_ptr<const File> file = file_.reader();
    std::string bytes(sizeof(PartialTrailer), '\0');
    if (file->size() < bytes.size() || !file->read(file->size() - bytes.size(), bytes)) return {};
    const PartialTrailer trailer = *structAt<PartialTrailer>(bytes);
    if (trailer.magic != kPartialMagic || trailer.idChecksum != idChecksum_ || trailer.size > file->size() ||
        checksumOffset(trailer.size, trailer.size) + sizeof trailer != file->size()) {
      return {};
    }
    size_ = trailer.size;
    written_ = intactStart(*file);
    resumable_ = true;
    return {size_, trailer.version, written_};
  }

  void start(std::uint64_t size, std::uint64_t version) override {
    if (!file_ && !openPartial(true)) {
      file_ = WritableFile(FileSystem::native(), partialPath(path_, fmt::format(".{:016x}", randomId())),
                           O_RDWR | O_CREAT | O_EXCL);
      hasUsualName_ = false;
    }
    if (file_.size() != 0) file_.truncate(0);
    // A file that others may not read is not replaced by one that they may.
    if (mode_ && fchmod(file_.fd(), *mode_ | S_IRUSR | S_IWUSR) != 0) throwFileError("protect", file_.path());
    size_ = size;
    written_ = 0;
    resumable_ = hasUsualName_ && version != 0 && size > 2 * kChunkSize;
    if (!resumable_) return;
    file_.write(checksumOffset(size, size), bytesOf(PartialTrailer{kPartialMagic, idChecksum_, size, version}));
  }

  void write(std::string_view bytes, std::span<const std::uint32_t> checksums) override {
    file_.write(written_, bytes);
    if (resumable_) {
      file_.write(checksumOffset(size_, written_),
                  {reinterpret_cast<const char*>(checksums.data()), checksums.size_bytes()});
    }
    written_ += bytes.size();
  }

  Buffer finish() override {
    if (std::exchange(resumable_, false)) file_.truncate(size_);
    if (mode_ && fchmod(file_.fd(), *mode_) != 0) throwFileError("protect", file_.path());
    file_.renameTo(path_);
    file_ = {};
    return {};
  }

  void discard() override { resumable_ = false; }

 private:
  bool openPartial(bool create) {
    try {
      const int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | (create ? O_CREAT | O_EXCL : 0);
      WritableFile file(FileSystem::native(), partialPath(path_, ""), flags);
      if (claim(file, create)) file_ = std::move(file);
    } catch (const Error&) {
      // If the directory is at fault, say so in terms of the file that was asked for.
      const std::string directory = path_.parent_path();
      if (access(directory.c_str(), W_OK | X_OK) != 0) throwFileError("write to", path_.native());
    }
    return static_cast<bool>(file_);
  }

  /// Leaves out the last chunk, so that there is always something to ask the peer for.
  [[nodiscard]] std::uint64_t intactStart(const File& file) const {
    const std::uint64_t most = size_ == 0 ? 0 : (size_ - 1) / kChunkSize * kChunkSize;
    std::string piece;
    Checksums checksums;
    std::uint64_t intact = 0;
    while (intact < most) {
      piece.resize(std::min(kPieceSize, most - intact));
      checksums.resize(chunkCount(piece.size()));
      const std::span checksumBytes(reinterpret_cast<char*>(checksums.data()), std::span(checksums).size_bytes());
      if (!file.read(intact, piece) || !file.read(checksumOffset(size_, intact), checksumBytes)) break;
      const std::uint64_t good = intactBytes(piece, checksums);
      intact += good;
      if (good < piece.size()) break;
    }
    return intact;
  }

  std::filesystem::path path_;
  std::optional<mode_t> mode_;  // Of the file that it replaces.
  std::uint32_t idChecksum_;
  WritableFile file_;
  bool hasUsualName_ = true;
  bool resumable_ = false;
  std::uint64_t size_ = 0;
  std::uint64_t written_ = 0;
};

}  // namespace

std::unique_ptr<BlockSink> namedFileSink(std::filesystem::path path, std::string_view id, const Future<void>& alive) {
  if (!path.has_filename()) throw Error(ErrorCode::invalidArgument, inQuotes(path.native()) + " is not a file's name");
  struct stat existing{};
  if (stat(path.c_str(), &existing) != 0) {
    if (errno != ENOENT) throwFileError("write to", path.native());
    return std::make_unique<NamedFileSink>(std::move(path), std::nullopt, id);
  }
  if (S_ISREG(existing.st_mode)) {
    return std::make_unique<NamedFileSink>(std::filesystem::canonical(path), existing.st_mode & ACCESSPERMS, id);
  }
  // Renaming over /dev/null would replace it.
  return descriptorSink(Descriptor(path, alive));
}

}  // namespace baton::blocks

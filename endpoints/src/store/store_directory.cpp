#include "store/store_directory.hpp"

#include <baton/base/text.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

namespace baton::blocks {
namespace {

constexpr std::string_view kFormatPrefix = "baton block store, format ";
constexpr unsigned kFormat = 1;
constexpr std::size_t kReserveSize = 256 << 10;

struct Naming {
  std::string_view folder;
  std::string_view suffix;
};

Naming namingOf(FileKind kind) {
  static constexpr std::array<Naming, 5> kNamings{
      {{"log", ".log"}, {"log", ".index"}, {"data", ".block"}, {"data", ".part"}, {"data", ".unclaimed"}}};
  return kNamings[static_cast<std::size_t>(kind)];
}

}  // namespace

StoreDirectory::StoreDirectory(const std::filesystem::path& root, std::shared_ptr<FileSystem> system)
    : root_(std::filesystem::absolute(root)), system_(std::move(system)) {
  lock_ = claimDirectory(this->system(), root_);
  if (std::filesystem::exists(root_ + "/FORMAT")) {
    checkFormat();
  } else {
    create();
  }
}

void StoreDirectory::checkFormat() const {
  const std::shared_ptr<const File> file = orThrow(File::open(root_ + "/FORMAT"));
  std::string text(std::min<std::uint64_t>(file->size(), 2 * kFormatPrefix.size()), '\0');
  orThrow(file->read(0, text));
  unsigned format = 0;
  if (text.starts_with(kFormatPrefix)) std::from_chars(&text[kFormatPrefix.size()], text.data() + text.size(), format);
  if (format == 0) {
    throw Error(ErrorCode::corrupt, fmt::format("its file FORMAT does not read \"{}{}\"", kFormatPrefix, kFormat));
  }
  if (format > kFormat) {
    throw Error(ErrorCode::invalidArgument,
                fmt::format("it has format {}, which is newer than the format {} of this Baton: upgrade Baton", format,
                            kFormat));
  }
}

void StoreDirectory::create() const {
  for (const FileKind kind : {FileKind::segment, FileKind::block}) {
    const std::string folder = fmt::format("{}/{}", root_, namingOf(kind).folder);
    if (mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) throwFileError("create the directory", folder);
    if (!list(kind).empty()) throw Error(ErrorCode::corrupt, "it holds blocks, but its file FORMAT is missing");
  }
  WritableFile format(system(), root_ + "/FORMAT.new", O_WRONLY | O_CREAT | O_TRUNC);
  format.write(0, fmt::format("{}{}\n", kFormatPrefix, kFormat));
  format.sync();
  format.renameTo(root_ + "/FORMAT");
  syncDirectory(system(), root_);
}

std::string StoreDirectory::path(FileKind kind, std::uint64_t number) const {
  const Naming naming = namingOf(kind);
  return fmt::format("{}/{}/{:016x}{}", root_, naming.folder, number, naming.suffix);
}

std::vector<std::uint64_t> StoreDirectory::list(FileKind kind) const {
  std::vector<std::uint64_t> numbers;
  for (const auto& entry : std::filesystem::directory_iterator(fmt::format("{}/{}", root_, namingOf(kind).folder))) {
    const std::string name = entry.path().filename();
    std::uint64_t number = 0;
    std::from_chars(name.data(), name.data() + name.size(), number, 16);
    if (entry.path().native() == path(kind, number)) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

void StoreDirectory::syncNames(FileKind kind) const {
  syncDirectory(system(), fmt::format("{}/{}", root_, namingOf(kind).folder));
}

void StoreDirectory::remove(FileKind kind, std::uint64_t number) const { system().remove(path(kind, number).c_str()); }

void StoreDirectory::takeReserve() const {
  const WritableFile reserve(system(), root_ + "/log/RESERVE", O_WRONLY | O_CREAT);
  if (reserve.size() >= kReserveSize) return;
  try {
    reserve.write(0, std::string(kReserveSize, '\n'));
  } catch (const Error&) {
    dropReserve();
    throw;
  }
}

void StoreDirectory::dropReserve() const { system().remove((root_ + "/log/RESERVE").c_str()); }

}  // namespace baton::blocks

#include <baton/base/buffer_pool.hpp>
#include <support/checks.hpp>
#include <support/temp_dir.hpp>

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <thread>

namespace baton::test::buffers {

TEST_CASE("memory of a page or more starts at a cache line and has all of its bytes") {
  for (const std::size_t size : {4096, 4097, 128 << 10, 5 << 20}) {
    const MutableBuffer memory(size);
    CHECK(reinterpret_cast<std::uintptr_t>(memory.data()) % 64 == 0);
    std::ranges::fill(memory.span(), 'x');
    CHECK(memory.span().back() == 'x');
  }
}

TEST_CASE("copies and slices of a Buffer share its bytes and keep them alive") {
  Buffer whole(std::string(100, 'a') + "needle");
  const char* start = whole.view().data();
  const Buffer part = whole.slice(98, 8).slice(2, 6);
  const Buffer moved = std::move(whole);
  CHECK(whole.empty());  // NOLINT(bugprone-use-after-move)
  CHECK(part.view() == "needle");
  CHECK(part.view().data() - start == 100);
  CHECK(moved.slice(106, 0) == Buffer());
  CHECK(part.file() == nullptr);
}

TEST_CASE("a range outside a Buffer is refused even if its end overflows") {
  const Buffer buffer(std::string("abc"));
  std::array<char, 2> into{};
  CHECK(fails([&] { return buffer.slice(2, 2); }, ErrorCode::invalidArgument, {"offset 2"}));
  CHECK(fails([&] { return buffer.slice(4, 0); }, ErrorCode::invalidArgument));
  CHECK(fails([&] { return buffer.slice(2, ~std::uint64_t{0}); }, ErrorCode::invalidArgument));
  CHECK(fails(buffer.copyTo(2, into), ErrorCode::invalidArgument));
}

TEST_CASE("a Buffer of a file reads lazily and past 4 GiB and after the file is unlinked") {
  const TempDir directory;
  constexpr std::uint64_t kFar = (std::uint64_t{1} << 32) + 5;
  std::ofstream(directory / "sparse").seekp(kFar) << "needle";
  const Buffer whole = Buffer::fromFile(directory / "sparse");
  std::filesystem::remove(directory / "sparse");

  CHECK(whole.size() == kFar + 6);
  const Buffer part = whole.slice(kFar - 1, 7).slice(1, 6);
  CHECK(part.fileOffset() == kFar);
  CHECK(part.view() == "needle");
  std::array<char, 3> into{};
  CHECK(succeeds(whole.copyTo(kFar + 3, into)));
  CHECK(std::string_view(into.data(), into.size()) == "dle");
}

TEST_CASE("threads that view one file Buffer at once get the same bytes") {
  const TempDir directory;
  writeFile(directory / "file", std::string(1 << 20, 'x'));
  const Buffer buffer = Buffer::fromFile(directory / "file");
  std::string_view theirs;
  std::jthread other([&] { theirs = buffer.view(); });
  const std::string_view mine = buffer.view();
  other.join();
  CHECK(mine.data() - theirs.data() == 0);
  CHECK(std::ranges::count(mine, 'x') == 1 << 20);
}

TEST_CASE("what is not a readable regular file is refused by name and without waiting") {
  const TempDir directory;
  REQUIRE(mkfifo((directory / "pipe").c_str(), 0600) == 0);
  CHECK(fails([&] { return Buffer::fromFile(directory / "absent"); }, ErrorCode::notFound, {"absent"}));
  for (const std::filesystem::path& path : {directory.path(), directory / "pipe"}) {
    const auto file = File::open(path);
    REQUIRE(!file);
    CHECK(mentions(file.error().what(), {path.string()}));
  }
}

TEST_CASE("a file that shrinks is noticed and never read as zeros") {
  const TempDir directory;
  writeFile(directory / "file", "0123456789");
  const Buffer buffer = Buffer::fromFile(directory / "file");
  CHECK(!buffer.file()->changed());
  std::filesystem::resize_file(directory / "file", 4);
  CHECK(buffer.file()->changed());
  CHECK(fails([&] { return buffer.view(); }, ErrorCode::io, {"file"}));
}

TEST_CASE("a MutableBuffer freezes without a copy at every size") {
  for (const std::size_t size : {0, 1, 4096, (4 << 20) - 1, 4 << 20}) {
    MutableBuffer memory(size);
    std::ranges::fill(memory.span(), 'z');
    const char* start = memory.data();
    const Buffer frozen = std::move(memory).freeze();
    CHECK((frozen.view() == std::string(size, 'z')));
    if (size > 0) CHECK(frozen.view().data() - start == 0);
  }
}

TEST_CASE("a pool reuses only memory that nobody holds and its Buffers outlive it") {
  Buffer survivor;
  {
    const BufferPool pool;
    MutableBuffer first = pool.allocate(1 << 20);
    std::ranges::fill(first.span(), 'a');
    survivor = std::move(first).freeze().slice(5, 3);
    std::ranges::fill(pool.allocate(1 << 20).span(), 'b');
    const MutableBuffer again = pool.allocate((1 << 20) - 10);
    CHECK(again.size() == (1 << 20) - 10);
    CHECK(again.data()[4096] == 'b');
    pool.trim();
    pool.trim();
  }
  CHECK(survivor.view() == "aaa");
}

}  // namespace baton::test::buffers

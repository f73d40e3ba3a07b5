#include <baton/base/log.hpp>
#include <baton/base/text.hpp>
#include <baton/base/time.hpp>
#include <support/checks.hpp>

#include <cerrno>
#include <set>

namespace baton::test::text {

using namespace std::chrono_literals;

TEST_CASE("text is made safe for a terminal once and for all") {
  const std::string hostile = "a\x1b[2J\r\n\xff\"\\ grüße \xc2\x9b";
  CHECK(printable(hostile) == R"(a\x1b[2J\r\n\xff"\ grüße \x9b)");
  CHECK(printable(printable(hostile)) == printable(hostile));
  CHECK(printable(std::string("a\0b", 3)) == R"(a\x00b)");
  CHECK(printable("").empty());
  CHECK(inQuotes("say \"hi\"\n") == R"("say \"hi\"\n")");
}

TEST_CASE("bytes that are not UTF-8 are escaped one by one wherever they stand") {
  CHECK(printable("\xe2\x82") == R"(\xe2\x82)");
  CHECK(printable("abc\xf0\x9f") == R"(abc\xf0\x9f)");
  CHECK(printable("\xe2\"\x82") == R"(\xe2"\x82)");
  CHECK(printable("\xed\xa0\x80 \xc0\x8a") == R"(\xed\xa0\x80 \xc0\x8a)");
  for (int byte = 0x80; byte <= 0xff; ++byte) {
    const std::string shown = printable("a" + std::string(1, static_cast<char>(byte)));
    CHECK(std::stoi(shown.substr(3), nullptr, 16) == byte);
  }
}

TEST_CASE("sizes and spans read as people write them") {
  CHECK(formatBytes(0) == "0 B");
  CHECK(formatBytes(1023) == "1023 B");
  CHECK(formatBytes(3 << 29) == "1.5 GiB");
  CHECK(formatBytes(~std::uint64_t{0}) == "16 EiB");
  CHECK(toString(Duration()) == "0s");
  CHECK(toString(Duration(250ms)) == "250ms");
  CHECK(toString(Duration(1500ms)) == "1.5s");
  CHECK(toString(Duration(7us)) == "7us");
  CHECK(toString(Duration(24h)) == "86400s");
}

TEST_CASE("a Duration saturates at both ends") {
  const TimePoint now = std::chrono::steady_clock::now();
  CHECK(Duration(std::chrono::hours::max()) == Duration::forever());
  CHECK(Duration(std::chrono::duration<double>(1e300)) == Duration::forever());
  CHECK(Duration(std::chrono::duration<double>(std::numeric_limits<double>::quiet_NaN())) == Duration());
  CHECK(Duration(std::chrono::hours::min()) == Duration());
  CHECK(Duration::forever().after(now) == kNever);
  CHECK(Duration(1s).after(kNever) == kNever);
  CHECK(Duration(1s).after(now) == now + 1s);
}

TEST_CASE("every error code has a name of its own") {
  std::set<std::string_view> names{toString(static_cast<ErrorCode>(200))};
  constexpr int kLast = static_cast<int>(ErrorCode::invalidArgument);
  for (int code = 0; code <= kLast; ++code) names.insert(toString(static_cast<ErrorCode>(code)));
  CHECK(names.size() == kLast + 2);
  CHECK(toString(ErrorCode::deadlock) == "deadlock");
}

TEST_CASE("an Error keeps its code as it gains context") {
  const Error error = systemError("open x", ENOENT).within("start");
  CHECK(fails(error, ErrorCode::notFound, {"start: open x: No such file"}));
  CHECK(fails(systemError("write", ENOSPC), ErrorCode::io));
  CHECK(fails([&] { orThrow(Result<void>(failure(error))); }, ErrorCode::notFound));

  const auto caught = [](const auto& thrown) {
    try {
      throw thrown;  // NOLINT(misc-throw-by-value-catch-by-reference)
    } catch (...) {
      return currentError(ErrorCode::remote);
    }
  };
  CHECK(fails(caught(error), ErrorCode::notFound));
  CHECK(fails(caught(std::logic_error("why")), ErrorCode::remote, {"why"}));
  CHECK(fails(caught(3), ErrorCode::remote));
}

TEST_CASE("a Logger drops quiet lines and escapes the rest and survives its sink") {
  std::vector<std::string> lines;
  const Logger logger{.sink = [&](LogLevel, std::string_view line) {
    lines.emplace_back(line);
    throw std::runtime_error("the sink is full");
  }};
  logger.write(LogLevel::info, "chatter");
  logger.write(LogLevel::warning, "one\nforged line {}");
  CHECK(lines == std::vector<std::string>{"one\\nforged line {}"});
}

}  // namespace baton::test::text

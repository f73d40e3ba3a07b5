#include <baton/serialization/footprint.hpp>
#include <baton/serialization/message_type.hpp>
#include <support/checks.hpp>
#include <support/property.hpp>

namespace baton::test::archives {

enum class Colour : std::uint8_t { red, green };

struct Leaf {
  std::int64_t number = 0;
  std::string text{};
  bool flag = false;
  bool operator==(const Leaf&) const = default;
};

class Custom {
 public:
  explicit Custom(int value = 0) : value_(value) {}
  template <class Archive>
  void serialize(Archive& archive) {
    archive(CEREAL_NVP(value_));
  }
  bool operator==(const Custom&) const = default;

 private:
  int value_;
};

struct Tree {
  std::vector<Tree> children{};
  std::map<std::string, Leaf> named{};
  std::optional<Leaf> maybe{};
  std::variant<std::monostate, double, Leaf> either{};
  std::vector<bool> bits{};
  std::array<std::uint16_t, 2> pair{};
  std::tuple<Colour, std::chrono::milliseconds> tuple{};
  Buffer blob{};
  Custom custom{};
  bool operator==(const Tree&) const = default;
};

template <class T>
T any() {
  return *rc::gen::arbitrary<T>();
}
int below(std::size_t limit) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<int>(0, limit)); }

Leaf anyLeaf() { return {any<std::int64_t>(), any<std::string>(), any<bool>()}; }

Tree anyTree(int depth = 2) {
  Tree tree{.pair = {any<std::uint16_t>(), 7}, .blob = Buffer(any<std::string>()), .custom = Custom(any<int>())};
  for (int count = below(depth + 1); count > 0; --count) tree.children.push_back(anyTree(depth - 1));
  for (int count = below(3); count > 0; --count) tree.named[any<std::string>()] = anyLeaf();
  for (int count = below(10); count > 0; --count) tree.bits.push_back(any<bool>());
  if (any<bool>()) tree.maybe = anyLeaf();
  if (any<bool>()) tree.either = anyLeaf();
  if (below(3) == 0) tree.either = any<int>() / 3.0;
  tree.tuple = {static_cast<Colour>(below(2)), std::chrono::milliseconds(any<int>())};
  return tree;
}

TEST_CASE("any message comes back as it was") {
  checkProperty([] {
    const Tree tree = anyTree();
    RC_ASSERT(fromBytes<Tree>(toBytes(tree)).value() == tree);
  });
}

TEST_CASE("a message that is cut short anywhere is refused") {
  checkProperty([] {
    const std::string bytes = toBytes(anyTree());
    RC_ASSERT(fails(fromBytes<Tree>(bytes.substr(0, below(bytes.size()))), ErrorCode::badMessage).holds);
  });
}

TEST_CASE("a message with any bytes changed is refused or decodes to a value that travels again") {
  checkProperty([] {
    std::string bytes = toBytes(anyTree());
    for (int count = 1 + below(3); count > 0; --count) bytes[below(bytes.size())] = static_cast<char>(below(256));
    const Result<Tree> tree = fromBytes<Tree>(bytes);
    if (!tree) RC_SUCCEED_IF(tree.error().code() == ErrorCode::badMessage);
    const std::string again = toBytes(tree.value());
    RC_ASSERT(toBytes(fromBytes<Tree>(again).value()) == again);
  });
}

struct LongerLeaf {
  std::int64_t number = 0;
  std::string text{};
  bool flag = false;
  Buffer added{};
  std::vector<int> defaults{1, 2};
};

template <class L>
struct Nest {
  std::map<int, std::vector<L>> leaves{};
  Buffer after{};
};

TEST_CASE("fields appended at any depth are skipped by the old and defaulted by the new") {
  checkProperty([] {
    Nest<Leaf> older{.after = Buffer(any<std::string>())};
    Nest<LongerLeaf> newer{.after = older.after};
    Nest<LongerLeaf> defaulted{.after = older.after};
    for (int count = below(5); count > 0; --count) {
      const Leaf leaf = anyLeaf();
      const int key = below(2);
      older.leaves[key].push_back(leaf);
      newer.leaves[key].push_back({leaf.number, leaf.text, leaf.flag, Buffer(any<std::string>()), {9}});
      defaulted.leaves[key].push_back({leaf.number, leaf.text, leaf.flag});
    }
    RC_ASSERT(toBytes(fromBytes<Nest<Leaf>>(toBytes(newer)).value()) == toBytes(older));
    RC_ASSERT(toBytes(fromBytes<Nest<LongerLeaf>>(toBytes(older)).value()) == toBytes(defaulted));
  });
  CHECK(shapesAgree(shapeOf<Nest<Leaf>>(), shapeOf<Nest<LongerLeaf>>()));
  CHECK(shapesAgree(shapeOf<Nest<LongerLeaf>>(), shapeOf<Nest<Leaf>>()));
}

TEST_CASE("the layout and the name and the hash of a message never change") {
  using namespace std::string_literals;
  CHECK(toBytes(Leaf{258, "hi", true}) == "\x13\0\0\0\x0f\0\0\0\2\1\0\0\0\0\0\0\2\0\0\0hi\1"s);
  CHECK(shapeOf<Leaf>() == "{i64,string,bool}");
  CHECK(messageType<Leaf>().name == "baton::test::archives::Leaf");
  CHECK(messageType<Leaf>().hash == hashOfName("baton::test::archives::Leaf"));
  CHECK(hashOfName("foobar") == 0x85944171f73967e8);  // A test vector of FNV-1a.
}

TEST_CASE("shapes agree only where one appends to the other") {
  CHECK(shapesAgree("{}", "{i32,{string}}"));
  CHECK(shapesAgree("{<i32>,bool}", "{<i32,string>,bool}"));
  CHECK(shapesAgree(shapeOf<Tree>(), shapeOf<Tree>()));
  CHECK(shapesAgree(shapeOf<Custom>(), "{i32}"));
  CHECK(!shapesAgree("{i32}", "{u32}"));
  CHECK(!shapesAgree("{i32}", "{i64}"));
  CHECK(!shapesAgree("{i32,string}", "{string,i32}"));
  CHECK(!shapesAgree("{{i32},bool}", "{{i32,bool},string}"));
  CHECK(!shapesAgree("{^1}", "{^12}"));
  CHECK(!shapesAgree("{i32}", "{i32"));
  CHECK(!shapesAgree("{i32}", "{i32,"));
  CHECK(!shapesAgree("{i32}", ""));
  CHECK(!shapesAgree(shapeOf<std::tuple<int>>(), shapeOf<std::tuple<int, int>>()));
  CHECK(!shapesAgree(shapeOf<std::array<int, 2>>(), shapeOf<std::array<int, 20>>()));
  CHECK(!shapesAgree(shapeOf<std::chrono::seconds>(), shapeOf<std::chrono::milliseconds>()));
}

TEST_CASE("a Buffer field is copied neither way") {
  const Nest<Leaf> sent{.after = Buffer(std::string(1 << 20, 'x'))};
  OutputArchive out;
  out(sent);
  REQUIRE(out.attachments().size() == 1);
  CHECK(out.payload().size() < 64);

  Nest<Leaf> received;
  InputArchive(out.payload(), out.attachments()[0])(received);
  CHECK(received.after.view().data() - sent.after.view().data() == 0);
  CHECK(received.after.size() == 1 << 20);
  CHECK(fails([&] { InputArchive(out.payload(), Buffer("short"))(received); }, ErrorCode::badMessage, {"Buffer"}));
}

TEST_CASE("the size limit counts payload and Buffers to the byte") {
  checkProperty([] {
    const Tree tree = anyTree();
    OutputArchive unlimited;
    const std::size_t size = unlimited(tree).totalSize();
    RC_ASSERT(OutputArchive(size)(tree).payload() == unlimited.payload());
    RC_ASSERT(fails([&] { OutputArchive(size - 1)(tree); }, ErrorCode::tooLarge, {"maxMessageSize"}).holds);
  });
}

/// Decodes `values`, written one after the other, as a T.
template <class T, class... Values>
Verdict refusedAs(Words words, const Values&... values) {
  OutputArchive out;
  out(values...);
  T value{};
  return fails([&] { InputArchive(out.payload())(value); }, ErrorCode::badMessage, words);
}

struct Page {
  std::array<char, 4096> bytes{};
};
struct Empty {
  auto operator<=>(const Empty&) const = default;
};
struct Chain {
  std::unique_ptr<Chain> next{};
};

TEST_CASE("a text and a list too large for malloc to recycle come back whole" * doctest::test_suite("slow")) {
  using Huge = std::tuple<std::string, std::vector<std::uint64_t>, int>;
  Huge huge{std::string((32 << 20) + 1, 'a'), std::vector<std::uint64_t>((4 << 20) + 1, 7), 5};
  std::get<0>(huge).back() = 'z';
  std::get<1>(huge).back() = 9;
  CHECK((orThrow(fromBytes<Huge>(toBytes(huge))) == huge));
}

TEST_CASE("a count larger than the bytes that follow is refused") {
  for (const std::uint32_t claim : {27U, 1U << 29, 1U << 31, ~0U}) {
    const std::array<char, 26> rest{};
    CHECK(refusedAs<std::string>({"length"}, claim, rest));
    CHECK(refusedAs<std::vector<int>>({"length"}, claim, rest));
    CHECK(refusedAs<std::vector<bool>>({"length"}, claim, rest));
    CHECK(refusedAs<std::set<Empty>>({"length"}, claim, rest));
    CHECK(refusedAs<Leaf>({"length"}, claim, rest));
  }
}

TEST_CASE("few bytes cannot stand for much memory") {
  // Each is a Page from a version without fields, and so four bytes long.
  const std::vector<Empty> hollow(32 << 10);
  CHECK(refusedAs<std::vector<Page>>({"decodeAllocationFactor"}, hollow));
  CHECK(refusedAs<std::list<Page>>({"decodeAllocationFactor"}, hollow));
  CHECK(refusedAs<std::vector<std::vector<Page>>>({"allocate"}, std::vector(1000, std::vector<Empty>(100))));
  CHECK(refusedAs<std::vector<std::unique_ptr<Page>>>({"allocate"},
                                                      std::vector<std::optional<Empty>>(32 << 10, Empty{})));
  CHECK(fromBytes<std::vector<Empty>>(toBytes(hollow)).value().size() == hollow.size());
}

struct Versioned {
  template <class Archive>
  void serialize(Archive& archive, std::uint32_t /*version*/) {
    archive(number);
  }
  int number = 0;
};

TEST_CASE("a versioned class reads right after a skipped field that held one") {
  struct Appended {
    Versioned skipped;
  };
  const std::string bytes = toBytes(std::pair(Appended{{1}}, Versioned{2}));
  CHECK(fromBytes<std::pair<Empty, Versioned>>(bytes).value().second.number == 2);
}

TEST_CASE("nesting is limited in both directions") {
  const auto chainOf = [](unsigned length) {
    Chain chain;
    while (--length > 0) chain = Chain{std::make_unique<Chain>(std::move(chain))};
    return chain;
  };
  CHECK(succeeds(fromBytes<Chain>(toBytes(chainOf(kMaxNesting)))));
  CHECK(fails([&] { return toBytes(chainOf(kMaxNesting + 1)); }, ErrorCode::tooLarge, {"256"}));

  OutputArchive endless;
  for (std::uint32_t left = 1 << 20; left > 5; left -= 5) endless(left - 10, true);
  Chain chain;
  CHECK(fails([&] { InputArchive(endless.payload())(chain); }, ErrorCode::badMessage, {"256"}));
}

TEST_CASE("a bool or a variant index out of range is refused") {
  CHECK(refusedAs<bool>({"bool"}, std::uint8_t{2}));
  CHECK(refusedAs<std::array<bool, 1>>({"bool"}, std::uint8_t{2}));
  CHECK(refusedAs<std::optional<int>>({"bool"}, std::uint8_t{2}, 0));
  for (const std::int32_t index : {2, -1}) {
    CHECK(fails(fromBytes<std::variant<int, char>>(toBytes(std::pair(index, 0))), ErrorCode::badMessage, {"variant"}));
  }
}

TEST_CASE("a default value does not show through what was sent") {
  const LongerLeaf decoded = fromBytes<LongerLeaf>(toBytes(LongerLeaf{.defaults = {}})).value();
  CHECK(decoded.defaults.empty());
}

TEST_CASE("a local message is weighed by all that it holds") {
  Tree tree;
  tree.children.push_back({.maybe = Leaf{0, std::string(10'000, 'x')}, .blob = Buffer(std::string(20'000, 'x'))});
  CHECK(detail::heldBytes(tree) > 30'000);
  CHECK(detail::heldBytes(tree) < 31'000);
}

struct Polymorphic {
  virtual ~Polymorphic() = default;
};
static_assert(!Serializable<Nest<std::shared_ptr<int>>>);
static_assert(!Serializable<std::unique_ptr<Polymorphic>>);
static_assert(!Serializable<std::optional<const char*>>);
static_assert(!Serializable<std::string_view>);

}  // namespace baton::test::archives

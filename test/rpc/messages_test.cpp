#include <rpc/contract.hpp>
#include <support/temp_dir.hpp>

#include <unistd.h>

namespace baton::contract::messages {

class Money {
 public:
  explicit Money(long cents = 0) : cents_(cents) {}
  template <class Archive>
  void serialize(Archive& archive) {
    archive(cents_);
  }
  bool operator==(const Money&) const = default;

 private:
  long cents_;
};

struct Conflict {
  std::string reason{};
};

struct Order {
  std::map<std::string, std::vector<double>> lines{};
  std::optional<Money> price{};
  std::vector<Buffer> papers{};
  bool operator==(const Order&) const = default;
  using Reply = std::variant<long, Conflict>;
};

CONTRACT_CASE("a message of containers and custom types arrives whole and has a typed error") {
  const Order order{{{"tea", {1.5, 2}}, {"", {}}}, Money(250), {Buffer(pattern(70'000)), Buffer(), Buffer("abc")}};
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("shop", [&](const Order& received) -> Order::Reply {
    if (received == order) return 7;
    return Conflict{"another order"};
  });
  CHECK(std::get<long>(ref.askSync(order)) == 7);
  CHECK(std::get<Conflict>(ref.askSync(Order{})).reason == "another order");
}

CONTRACT_CASE("strings and Buffers and files of every size come back unchanged") {
  const TempDir directory;
  const std::string bytes = pattern((5 << 20) + 3);
  writeFile(directory / "file", bytes);
  const Buffer file = Buffer::fromFile(directory / "file");
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", echo, [](Bytes message) { return std::move(message.data); });

  for (const std::size_t size : {0, 1, 500, 513, 4096, 65'500, 65'537, 1 << 20, (5 << 20) + 1}) {
    CAPTURE(size);
    const std::string part = bytes.substr(1, size);
    CHECK((ref.askSync(Echo{part}) == part));
    CHECK((ref.askSync(Bytes{Buffer(part)}).view() == part));
    CHECK((ref.askSync(Bytes{file.slice(1, size)}).view() == part));
  }
}

TEST_CASE("a local message is moved and has no size limit") {
  RpcEnv env({.maxMessageSize = 4096});
  std::string text = pattern(1 << 20);
  const void* storage = text.data();
  CHECK(static_cast<const void*>(env.setupEndpoint("service", echo).askSync(Echo{std::move(text)}).data()) == storage);
}

REMOTE_CASE("a message or reply past the size limit is tooLarge and the link lives") {
  Journal journal;
  Pair pair(link, {.maxMessageSize = 1 << 20});
  const RpcEndpointRef ref = pair.probe("service", journal, [](Probe& probe) {
    probe.receiveAndReply([](const Echo& message) { return message.text + message.text; });
  });
  const std::string large(1 << 20, 'x');
  CHECK(ref.askSync(Echo{"a"}) == "aa");

  CHECK(fails(ref.ask(Echo{large}).result(), ErrorCode::tooLarge, {"Echo", "1 MiB", "maxMessageSize"}));
  CHECK(fails(ref.ask(Bytes{Buffer(large)}).result(), ErrorCode::tooLarge, {"Bytes"}));
  CHECK(fails(ref.trySend(Note{0, large}), ErrorCode::tooLarge, {"Note"}));
  CHECK(fails([&] { ref.send(Note{0, large}); }, ErrorCode::tooLarge));
  CHECK(fails(ref.ask(Echo{large.substr(400'000)}).result(), ErrorCode::tooLarge, {"maxMessageSize"}));
  CHECK(ref.askSync(Echo{"b"}) == "bb");
  CHECK(total(pair.client(), &PeerStats::reconnects) == 0);
}

REMOTE_CASE("a message past the receiver's lower limit is tooLarge and the link lives") {
  RpcEnv server(configFor(link, {.port = 0, .maxMessageSize = 1 << 20}));
  server.setupEndpoint("service", echo);
  RpcEnv client(configFor(link));
  const RpcEndpointRef ref = client.endpointRef(server.address(), "service");
  for (const bool connected : {false, true}) {
    CAPTURE(connected);
    CHECK(fails(ref.ask(Echo{std::string(2 << 20, 'x')}).result(), ErrorCode::tooLarge, {"1 MiB"}));
    if (!connected) establish(link, client, server.address());
  }
  CHECK(ref.askSync(Echo{"small"}) == "small");

  const RpcEndpointRef mine = client.setupEndpoint("large", [](const Echo&) { return pattern(3 << 20); });
  server.setupEndpoint("caller", [](const Introduce& message) {
    CHECK(fails(message.ref.ask(Echo{}).result(), ErrorCode::tooLarge, {"1 MiB"}));
    return message.ref;
  });
  client.endpointRef(server.address(), "caller").askSync(Introduce{mine});
  CHECK(total(client, &PeerStats::reconnects) == 0);
}

REMOTE_CASE("a file that shrinks before it is sent fails its ask and delivers no wrong bytes") {
  const TempDir directory;
  writeFile(directory / "file", pattern(1 << 20));
  const Buffer file = Buffer::fromFile(directory / "file");
  std::filesystem::resize_file(directory / "file", 1000);
  std::atomic<int> delivered = 0;
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", echo, [&](const Bytes&) {
    ++delivered;
    return Buffer();
  });
  const Result<Buffer> outcome = ref.ask(Bytes{file}).result();
  REQUIRE(!outcome);
  CHECK(mentions(outcome.error().what(), {directory.path().string()}));
  CHECK(ref.askSync(Echo{"next"}) == "next");
  CHECK(delivered == 0);
}

// Three versions of one message, and an impostor.
template <class Item>
struct Cart {
  static constexpr std::string_view kName = "shop.Cart";
  std::vector<Item> items{};
  int total = 0;
  using Reply = std::vector<Item>;
};
struct OldItem {
  int id = 0;
};
struct NewItem {
  int id = 0;
  std::string colour = "plain";
};
struct RetypedItem {
  float id = 0;
};

template <class Item>
std::vector<Item> addTotal(Cart<Item> cart) {
  for (Item& item : cart.items) item.id += cart.total;
  return cart.items;
}

/// Has the shape of a Cart, but writes any count that it likes.
struct ForgedCart {
  static constexpr std::string_view kName = "shop.Cart";
  template <class Archive>
  void serialize(Archive& archive) {
    if constexpr (std::is_same_v<Archive, detail::CerealOutput>) {
      archive(claimedItems, std::array<char, 18>{});
    } else {
      archive(std::vector<OldItem>{}, 0);
    }
  }
  std::uint32_t claimedItems = 0;
  using Reply = std::vector<OldItem>;
};

struct Unwritable {
  template <class Archive>
  void serialize(Archive& /*archive*/) {
    throw std::runtime_error("serialize was called");
  }
  using Reply = void;
};

CONTRACT_CASE("serialize runs only for a message that leaves the process and its exception fails the ask") {
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("service", [](const Unwritable&) {});
  const Result<void> outcome = ref.ask(Unwritable{}).result();
  CHECK((ref.route().local ? succeeds(outcome) : fails(outcome, ErrorCode::badMessage, {"serialize was called"})));
}

REMOTE_CASE("a field appended inside a vector works in both directions") {
  Pair pair(link);
  const auto fromOld = pair.serve("old", addTotal<OldItem>).askSync(Cart<NewItem>{{{1, "red"}, {2, "blue"}}, 10});
  REQUIRE(fromOld.size() == 2);
  CHECK(fromOld[1].id == 12);
  CHECK(fromOld[1].colour == "plain");

  RpcEnv oldClient(pair.config());
  pair.serve("new", addTotal<NewItem>);
  const auto fromNew = oldClient.endpointRef(pair.server().address(), "new").askSync(Cart<OldItem>{{{1}, {2}}, 20});
  REQUIRE(fromNew.size() == 2);
  CHECK(fromNew[0].id == 21);
  CHECK(fromNew[1].id == 22);
}

CONTRACT_CASE("a retyped field is badMessage naming the type") {
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("shop", addTotal<OldItem>, echo);
  CHECK(fails(ref.ask(Cart<RetypedItem>{{{1.5}}, 1}).result(), ErrorCode::badMessage, {"shop.Cart"}));
  CHECK(ref.askSync(Echo{"next"}) == "next");
}

REMOTE_CASE("two types of one name on one connection are not taken for each other") {
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("shop", addTotal<OldItem>);
  for (int round = 0; round < 2; ++round) {
    CHECK(ref.askSync(Cart<OldItem>{{{1}}, 1}).at(0).id == 2);
    CHECK(fails(ref.ask(Cart<RetypedItem>{{{1.5}}, 1}).result(), ErrorCode::badMessage, {"shop.Cart"}));
  }
}

struct RetypedNumber {
  static constexpr std::string_view kName = "baton::contract::Number";
  int value = 0;
  using Reply = float;
};

REMOTE_CASE("a retyped reply is badMessage naming the type") {
  Pair pair(link);
  CHECK(fails(pair.serve("service", twice).ask(RetypedNumber{1}).result(), ErrorCode::badMessage, {"Number"}));
}

REMOTE_CASE("30 bytes that claim billions of elements fail that one message") {
  Pair pair(link);
  const RpcEndpointRef ref = pair.serve("shop", addTotal<OldItem>, echo);
  ref.askSync(Echo{});
  const std::uint64_t before = memoryOf(getpid(), "VmHWM");
  for (const std::uint32_t claim : {1U << 31, ~0U}) {
    CHECK(fails(ref.ask(ForgedCart{claim}).result(), ErrorCode::badMessage, {"shop.Cart", "length"}));
  }
  CHECK(memoryOf(getpid(), "VmHWM") - before < 64 << 20);
  CHECK(ref.askSync(Echo{"next"}) == "next");
  CHECK(total(pair.client(), &PeerStats::reconnects) == 0);
}

}  // namespace baton::contract::messages

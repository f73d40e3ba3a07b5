// A versioned key-value store whose errors are types, and a second endpoint that builds on it with coroutines.
//
//   key_value serve PORT
//   key_value HOST:PORT get KEY
//   key_value HOST:PORT put KEY VALUE VERSION    stores only over that version; 0 for a new key
//   key_value HOST:PORT append KEY TEXT...       appends each TEXT, all at once, and loses none
#include <baton/baton.hpp>

#include <iostream>

struct Entry {
  std::string value;
  long version = 0;
};
struct Missing {};
struct Conflict {
  long version = 0;
};

struct Get {
  std::string key;
  using Reply = std::variant<Entry, Missing>;
};
struct Put {
  std::string key;
  Entry over;  // The new value, and the version that it replaces.
  using Reply = std::variant<long, Conflict>;
};
struct Append {
  std::string key;
  std::string text;
  using Reply = void;
};

class Store : public baton::RpcEndpoint {
 public:
  Store() {
    receiveAndReply([this](const Get& get) -> Get::Reply {
      const auto found = entries_.find(get.key);
      if (found == entries_.end()) return Missing{};
      return found->second;
    });
    receiveAndReply([this](Put put) -> Put::Reply {
      const long version = entries_.contains(put.key) ? entries_[put.key].version : 0;
      if (put.over.version != version) return Conflict{version};
      entries_[put.key] = {std::move(put.over.value), version + 1};
      return version + 1;
    });
  }

 private:
  std::map<std::string, Entry> entries_;
};

// Other appends run while this one awaits, so it starts again after a Conflict. Its asks inherit the caller's deadline.
baton::Task<> append(baton::RpcEndpointRef store, Append message) {
  while (true) {
    auto reading = store.ask(Get{message.key});  // Named first: g++ 12 cannot build a message inside a co_await.
    const Get::Reply found = co_await reading;
    Entry entry = std::holds_alternative<Entry>(found) ? std::get<Entry>(found) : Entry{};
    entry.value += message.text;
    auto writing = store.ask(Put{message.key, std::move(entry)});
    const Put::Reply written = co_await writing;
    if (!std::holds_alternative<Conflict>(written)) co_return;
  }
}

int serve(int port) {
  baton::RpcEnv env({.name = "key-value", .port = port});
  const baton::RpcEndpointRef store = env.setupEndpoint<Store>("store");
  env.setupEndpoint("appender", [store](Append message) { return append(store, std::move(message)); });
  env.shutdownOnSignal();
  std::cout << "listening on " << env.address() << '\n' << std::flush;
  env.awaitTermination();
  return 0;
}

int report(const Entry& entry) {
  std::cout << entry.value << " (version " << entry.version << ")\n";
  return 0;
}
int report(long version) {
  std::cout << "stored as version " << version << '\n';
  return 0;
}
int report(Missing /*missing*/) {
  std::cerr << "no such key\n";
  return 1;
}
int report(Conflict conflict) {
  std::cerr << "conflict: the key is at version " << conflict.version << '\n';
  return 1;
}

baton::Task<> appendAll(baton::RpcEndpointRef appender, std::string key, std::vector<std::string> texts) {
  std::vector<baton::Future<void>> appends;
  appends.reserve(texts.size());
  for (const std::string& text : texts) appends.push_back(appender.ask(Append{key, text}));
  for (const baton::Future<void>& pending : appends) co_await pending;
}

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() == 2 && args[0] == "serve") return serve(std::stoi(args[1]));

  baton::RpcEnv env({.name = "key-value-client"});
  const auto endpoint = [&](const std::string& name) {
    return env.setupEndpointRefByURI("baton://" + name + "@" + args[0]);
  };
  const auto print = [](const auto& reply) { return report(reply); };
  if (args.size() == 3 && args[1] == "get") return std::visit(print, endpoint("store").askSync(Get{args[2]}));
  if (args.size() == 5 && args[1] == "put") {
    return std::visit(print, endpoint("store").askSync(Put{args[2], {args[3], std::stol(args[4])}}));
  }
  if (args.size() > 3 && args[1] == "append") {
    baton::run(appendAll(endpoint("appender"), args[2], {args.begin() + 3, args.end()}));
    return 0;
  }
  std::cerr << "usage: key_value serve PORT\n       key_value HOST:PORT get KEY | put KEY VALUE VERSION | append KEY "
               "TEXT...\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << "key_value: " << error.what() << '\n';
  return 1;
}

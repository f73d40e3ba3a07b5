#include <baton/baton.hpp>
#include <iostream>
struct SayHi { std::string name; using Reply = std::string; };

int main(int argc, char** argv) {
  baton::RpcEnv env({.name = "hello-server", .port = argc > 1 ? std::stoi(argv[1]) : 52345});
  env.setupEndpoint("hello-service", [](SayHi hi) { return "hi, " + hi.name; });
  std::cout << "listening on " << env.address() << '\n' << std::flush;
  env.awaitTermination();
}

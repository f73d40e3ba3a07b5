#include <baton/baton.hpp>
#include <iostream>
struct SayHi { std::string name; using Reply = std::string; };

int main(int argc, char** argv) {
  baton::RpcEnv env({.name = "hello-client"});
  auto hello = env.setupEndpointRef({"localhost", argc > 1 ? std::stoi(argv[1]) : 52345}, "hello-service");
  std::cout << hello.askSync(SayHi{"neo"}) << '\n';
}

#pragma once

#include <baton/rpc/rpc_env.hpp>

namespace baton::contract {

/// The ways in which a message can travel.
enum class Link : std::uint8_t { local, tcp, tls, sharedMemory };

/// `config`, set to use `link`.
inline RpcEnvConfig configFor(Link link, RpcEnvConfig config = {}) {
  config.sameHost = link == Link::sharedMemory;
  if (link == Link::tls) config.secret = "5d1c0f7e9b3a48c2a6e4d8b1f0937c5e2b7a9d4c6f1e8035a4c7b2d9e6f3018a";
  return config;
}

// Each type of message costs compile time, so the cases share these.

struct Note {
  int number = 0;
  std::string padding{};
};

struct Number {
  int value = 0;
  using Reply = int;
};

struct Echo {
  std::string text{};
  using Reply = std::string;
};

struct Poke {
  using Reply = void;
};

struct Bytes {
  Buffer data{};
  using Reply = Buffer;
};

struct Introduce {
  RpcEndpointRef ref{};
  using Reply = RpcEndpointRef;
};

inline int twice(Number number) { return 2 * number.value; }
inline std::string echo(Echo message) { return std::move(message.text); }

}  // namespace baton::contract

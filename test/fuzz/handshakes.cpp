// A target for all that is parsed before a peer has proved anything.
#include <baton/transport/frame.hpp>
#include <baton/transport/security.hpp>

#include "samples.hpp"
#include "scripted_network.hpp"
#include "security/spark_ciphers.hpp"

namespace baton::fuzz::handshakes {

using transport::Security;

/// TLS, SASL, and the AES engine with each cipher.
const Security& securityOf(std::uint8_t form) {
  static const auto all = [] {
    std::vector<std::shared_ptr<const Security>> made;
    for (const SparkAuthOptions& options :
         {SparkAuthOptions{}, {"app"}, {"app", true}, {"app", true, SparkCipher::gcm}}) {
      made.push_back(orThrow(Security::create({"the secret of the fuzzer", {}, true, options})));
    }
    return made;
  }();
  return *all[form % all.size()];
}

struct Side {
  Side(std::uint8_t form, std::string_view heard)
      : script(std::make_shared<Script>(heard)),
        stream(std::make_unique<ScriptedStream>(script)),
        bootstrap((form & 4) != 0 ? securityOf(form).clientBootstrap({"host", 1})
                                  : securityOf(form).serverBootstrap()) {}

  /// Whether the peer is let in, once the script has run out.
  bool run() {
    Caller caller;
    for (;;) {
      const auto step = bootstrap->advance(stream, caller);
      if (!step || *step == transport::BootstrapStep::done) return step.has_value();
    }
  }

  std::shared_ptr<Script> script;
  std::unique_ptr<transport::Stream> stream;
  std::unique_ptr<transport::Bootstrap> bootstrap;
};

/// The first byte chooses the side and its handshake. Even a peer that replays real ones gets no frame through.
void shakeHands(std::string_view input) {
  const auto form = draw<std::uint8_t>(input);
  Side side(form, input);
  if (!side.run()) return;
  std::array<char, 4> start{};
  std::size_t size = 0;
  while (const auto got = side.stream->read(std::span(start).subspan(size))) {
    size += *got;
    expect(size < start.size());
  }
}

/// What each side says to what the other said before, which fits in all but the random numbers.
Seeds recordHandshakes() {
  Seeds seeds = sparkConversations();
  for (std::string& seed : seeds) seed.insert(0, 1, '\0');
  for (std::uint8_t form = 0; form < 4; ++form) {
    std::string said;
    for (std::uint8_t turn = 0; turn < 4; ++turn) {
      const std::uint8_t speaker = form + (turn % 2 == 0 ? 4 : 0);
      Side side(speaker, said);
      side.run();
      said = side.script->heard;
      seeds.push_back(static_cast<char>(speaker ^ 4) + said);
    }
  }
  const auto script = std::make_shared<Script>("");
  const auto sealed = transport::sparkGcmStream(std::make_unique<ScriptedStream>(script), std::string(32, 'k'));
  orThrow(sealed->write(std::array{std::string_view("under another key")}, false));
  seeds.push_back(seeds[seeds.size() - 4] + script->heard);
  // To a SASL client, the last message in place of the challenge.
  const std::string proof = "rspauth=0";
  const EncodedFrame early = orThrow(encodeFrame({.type = FrameType::rpcResponse, .id = 1, .body = Buffer(proof)}));
  seeds.push_back('\5' + early.head + proof);
  return seeds;
}

const Target handshakes("handshakes", shakeHands, recordHandshakes);

}  // namespace baton::fuzz::handshakes

// The handshake of spark.authenticate: SASL's DIGEST-MD5, which authenticates both sides and encrypts nothing.
#include <sasl/sasl.h>
#include <sasl/saslplug.h>
#include <strings.h>

#include <array>
#include <mutex>
#include <vector>

#include "security/crypto.hpp"
#include "security/spark_handshake.hpp"

namespace baton::transport {
namespace {

constexpr const char* kMechanism = "DIGEST-MD5";
/// Spark gives Java no name for the service, and Java writes that down as it is.
constexpr const char* kSaslService = "null";
constexpr const char* kSaslRealm = "default";
/// The store of passwords that Baton adds to Cyrus, and the option through which that asks a connection for its own.
constexpr const char* kPasswordStore = "baton";
constexpr const char* kPasswordOption = "baton_password";

/// Spark's form of names and passwords: Base64 in lines of 76 characters.
std::string saslText(std::string_view text) {
  constexpr std::size_t kBytesPerLine = 57;
  std::string lines;
  for (std::size_t at = 0; at < text.size(); at += kBytesPerLine) {
    const std::string_view part = text.substr(at, kBytesPerLine);
    std::array<char, 77> line{};
    EVP_EncodeBlock(toOctets(line.data()), asOctets(part), static_cast<int>(part.size()));
    lines.append(at == 0 ? "" : "\n").append(line.data());
  }
  return lines;
}

/// Cyrus SASL 2.1 leaks the first value of a directive that comes twice, so a stranger could fill this side's memory.
void refuseRepeats(std::string token) {
  std::erase_if(token, [](char c) { return c <= ' ' || c > '~'; });
  for (char& c : token) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
  for (const std::string name :
       {"username", "authzid", "nonce", "cnonce", "response", "cipher", "charset", "opaque", "rspauth"}) {
    int times = 0;
    for (std::size_t at = 0; (at = token.find(name + '=', at)) != std::string::npos; ++at) {
      if (name != "nonce" || at == 0 || token[at - 1] != 'c') ++times;
    }
    if (times > 1) throw refusal("the peer's SASL message repeats " + name);
  }
}

int lookUpPassword(void* /*store*/, sasl_server_params_t* server, unsigned flags, const char* /*user*/, unsigned) {
  const sasl_utils_t& cyrus = *server->utils;
  const char* password = nullptr;
  cyrus.getopt(cyrus.getopt_context, nullptr, kPasswordOption, &password, nullptr);
  if (password == nullptr) return SASL_NOUSER;  // The connection belongs to another part of the program.
  if ((flags & SASL_AUXPROP_AUTHZID) != 0) return SASL_OK;
  return cyrus.prop_set(server->propctx, SASL_AUX_PASSWORD, password, -1);
}

int describePasswordStore(const sasl_utils_t*, int, int* version, sasl_auxprop_plug_t** plugin, const char*) {
  static sasl_auxprop_plug_t store{0, 0, nullptr, nullptr, lookUpPassword, const_cast<char*>(kPasswordStore), nullptr};
  *version = SASL_AUXPROP_PLUG_VERSION;
  *plugin = &store;
  return SASL_OK;
}

/// Cyrus shares state between its connections and, unless the whole program agrees on its hooks, does not lock it.
std::unique_lock<std::mutex> lockCyrus() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

template <class F>
sasl_callback_t saslCallback(unsigned long id, F* function, void* context) {
  return {id, reinterpret_cast<int (*)()>(reinterpret_cast<void (*)()>(function)), context};
}

class SaslHandshake final : public SparkHandshake {
 public:
  SaslHandshake(std::string_view secret, std::string appId, bool serving)
      : appId_(std::move(appId)), password_(saslText(secret)), serving_(serving) {
    const auto lock = lockCyrus();
    check(serving ? sasl_server_new(kSaslService, kSaslRealm, kSaslRealm, nullptr, nullptr, callbacks_.data(),
                                    SASL_SUCCESS_DATA, &connection_)
                  : sasl_client_new(kSaslService, kSaslRealm, nullptr, nullptr, callbacks_.data(), 0, &connection_));
    // No security layer: those of DIGEST-MD5 are RC4 and DES.
    const sasl_security_properties_t properties{};
    check(sasl_setprop(connection_, SASL_SEC_PROPS, &properties));
  }
  SaslHandshake(const SaslHandshake&) = delete;
  SaslHandshake& operator=(const SaslHandshake&) = delete;
  ~SaslHandshake() override {
    const auto lock = lockCyrus();
    sasl_dispose(&connection_);
  }

  std::string exchange(std::string_view received) override {
    const auto lock = lockCyrus();
    if (serving_) return answer(received);
    return SparkWriter().u8(kSaslTag).bytes(appId_).bytes(ask(std::string(received))).take();
  }

  [[nodiscard]] bool complete() const override { return complete_; }

 private:
  std::string answer(std::string_view request) {
    SparkReader in(request);
    if (in.u8() != kSaslTag || in.bytes() != appId_) throw refusal("the client left Spark's SASL handshake");
    const std::string token(in.bytes());
    refuseRepeats(token);
    const char* out = nullptr;
    unsigned size = 0;
    // The first token is empty. Passing on another would let a client try to resume an earlier session.
    complete_ =
        check(std::exchange(started_, true)
                  ? sasl_server_step(connection_, token.c_str(), static_cast<unsigned>(token.size()), &out, &size)
                  : sasl_server_start(connection_, kMechanism, nullptr, 0, &out, &size));
    return size > 0 ? std::string(out, size) : "";
  }

  std::string ask(const std::string& token) {
    if (!std::exchange(started_, true)) {
      check(sasl_client_start(connection_, kMechanism, nullptr, nullptr, nullptr, nullptr));
      return "";
    }
    refuseRepeats(token);
    // Cyrus takes that for the end of a resumed session, and compares it with a response that it never made.
    if (!std::exchange(challenged_, true) && strncasecmp(token.c_str(), "rspauth", 7) == 0) {
      throw refusal("the server ended Spark's SASL handshake before its challenge");
    }
    const char* out = nullptr;
    unsigned size = 0;
    complete_ =
        check(sasl_client_step(connection_, token.c_str(), static_cast<unsigned>(token.size()), nullptr, &out, &size));
    return size > 0 ? std::string(out, size) : "";
  }

  /// Whether `outcome` ends the handshake. Throws if it is a failure.
  bool check(int outcome) const {  // NOLINT(modernize-use-nodiscard): most callers only want the throw.
    if (outcome == SASL_OK || outcome == SASL_CONTINUE) return outcome == SASL_OK;
    if (outcome == SASL_BADAUTH || outcome == SASL_BADSERV) throw refusal("the two sides have different secrets");
    if (outcome == SASL_TOOWEAK) throw refusal("the peer insists on SASL encryption; use Spark's AES engine or TLS");
    throw refusal(std::string("Spark's SASL handshake failed: ") + sasl_errstring(outcome, nullptr, nullptr));
  }

  static int giveOption(void* self, const char* /*plugin*/, const char* option, const char** value, unsigned* size) {
    const std::string_view name = option;
    if (name != kPasswordOption && name != "auxprop_plugin") return SASL_FAIL;
    *value = name == kPasswordOption ? static_cast<SaslHandshake*>(self)->password_.c_str() : kPasswordStore;
    if (size != nullptr) *size = static_cast<unsigned>(std::string_view(*value).size());
    return SASL_OK;
  }

  static int giveUser(void* self, int /*id*/, const char** value, unsigned* size) {
    const std::string& user = static_cast<SaslHandshake*>(self)->user_;
    *value = user.c_str();
    if (size != nullptr) *size = static_cast<unsigned>(user.size());
    return SASL_OK;
  }

  static int givePassword(sasl_conn_t* /*connection*/, void* context, int /*id*/, sasl_secret_t** value) {
    auto& self = *static_cast<SaslHandshake*>(context);
    self.passwordRecord_.assign(2 + (self.password_.size() / sizeof(sasl_secret_t)), sasl_secret_t{});
    *value = self.passwordRecord_.data();
    (*value)->len =
        self.password_.copy(reinterpret_cast<char*>(*value) + offsetof(sasl_secret_t, data), std::string::npos);
    return SASL_OK;
  }

  static int dropLogLine(void* /*context*/, int /*level*/, const char* /*line*/) { return SASL_OK; }

  std::string appId_;
  std::string user_ = saslText("sparkSaslUser");  // The same for every application.
  std::string password_;
  std::vector<sasl_secret_t> passwordRecord_;  // One C record, whose last field runs on.
  bool serving_;
  bool started_ = false;
  bool challenged_ = false;
  bool complete_ = false;
  std::array<sasl_callback_t, 6> callbacks_{
      saslCallback(SASL_CB_GETOPT, giveOption, this), saslCallback(SASL_CB_AUTHNAME, giveUser, this),
      saslCallback(SASL_CB_USER, giveUser, this),     saslCallback(SASL_CB_PASS, givePassword, this),
      saslCallback(SASL_CB_LOG, dropLogLine, this),   sasl_callback_t{SASL_CB_LIST_END, nullptr, nullptr}};
  sasl_conn_t* connection_ = nullptr;
};

bool startCyrus() {
  const auto lock = lockCyrus();
  if (sasl_client_init(nullptr) != SASL_OK || sasl_server_init(nullptr, "baton") != SASL_OK ||
      sasl_auxprop_add_plugin(kPasswordStore, describePasswordStore) != SASL_OK) {
    return false;
  }
  for (const char** name = sasl_global_listmech(); name != nullptr && *name != nullptr; ++name) {
    if (std::string_view(*name) == kMechanism) return true;
  }
  return false;
}

}  // namespace

void loadSasl() {
  static const bool usable = startCyrus();
  if (!usable) {
    throw Error(ErrorCode::invalidArgument, "sparkAuth needs Cyrus SASL's DIGEST-MD5 (Debian: libsasl2-modules)");
  }
}

std::unique_ptr<SparkHandshake> saslClient(const SecuritySettings& settings) {
  return std::make_unique<SaslHandshake>(settings.secret, settings.sparkAuthOptions.appId, false);
}

std::unique_ptr<SparkHandshake> saslServer(const SecuritySettings& settings, std::string appId) {
  return std::make_unique<SaslHandshake>(settings.secret, std::move(appId), true);
}

}  // namespace baton::transport

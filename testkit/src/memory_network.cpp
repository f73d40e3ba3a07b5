#include "fabric.hpp"

namespace baton::testkit {
namespace {

using transport::Stream;

class MemoryStream final : public Stream {
 public:
  MemoryStream(std::shared_ptr<Fabric> fabric, std::shared_ptr<Wire> wire, End Wire::* end)
      : fabric_(std::move(fabric)), wire_(std::move(wire)), end_(*wire_.*end) {}
  MemoryStream(const MemoryStream&) = delete;
  MemoryStream& operator=(const MemoryStream&) = delete;
  ~MemoryStream() override { fabric_->close(*wire_, end_); }

  [[nodiscard]] int fd() const override { return end_.readiness.fd(); }
  [[nodiscard]] RpcAddress localAddress() const override { return end_.address; }
  [[nodiscard]] RpcAddress remoteAddress() const override { return wire_->opposite(end_).address; }
  Result<bool> connected() override { return fabric_->connected(end_); }
  Result<std::size_t> read(std::span<char> into) override { return fabric_->read(end_, into); }
  void endWrites() override { fabric_->write(*wire_, end_, Packet::Kind::end); }

  Result<std::size_t> write(std::span<const std::string_view> pieces, bool /*more*/) override {
    std::string bytes;
    for (const std::string_view piece : pieces) bytes += piece;
    const std::size_t count = bytes.size();
    fabric_->write(*wire_, end_, Packet::Kind::bytes, std::move(bytes));
    return count;
  }

 private:
  std::shared_ptr<Fabric> fabric_;
  std::shared_ptr<Wire> wire_;
  End& end_;
};

class MemoryAcceptor final : public transport::Acceptor {
 public:
  MemoryAcceptor(std::shared_ptr<Fabric> fabric, std::shared_ptr<Port> port)
      : fabric_(std::move(fabric)), port_(std::move(port)) {}
  MemoryAcceptor(const MemoryAcceptor&) = delete;
  MemoryAcceptor& operator=(const MemoryAcceptor&) = delete;
  ~MemoryAcceptor() override { fabric_->unbind(*port_); }

  [[nodiscard]] int fd() const override { return port_->readiness.fd(); }
  [[nodiscard]] RpcAddress address() const override { return port_->address; }

  Result<std::unique_ptr<Stream>> accept() override {
    std::shared_ptr<Wire> wire = fabric_->accept(*port_);
    if (!wire) return nullptr;
    return std::make_unique<MemoryStream>(fabric_, std::move(wire), &Wire::acceptor);
  }

 private:
  std::shared_ptr<Fabric> fabric_;
  std::shared_ptr<Port> port_;
};

class MemoryNetwork final : public transport::Network {
 public:
  MemoryNetwork(std::shared_ptr<Fabric> fabric, std::shared_ptr<Node> node)
      : fabric_(std::move(fabric)), node_(std::move(node)) {}

  Result<std::vector<std::string>> resolve(const std::string& /*host*/) override {
    return std::vector<std::string>{"127.0.0.1"};
  }

  Result<std::unique_ptr<transport::Acceptor>> listen(const RpcAddress& address) override {
    Result<std::shared_ptr<Port>> port = fabric_->listen(node_, address);
    if (!port) return failure(port.error());
    return std::make_unique<MemoryAcceptor>(fabric_, std::move(*port));
  }

  Result<std::unique_ptr<Stream>> connect(const RpcAddress& address) override {
    Result<std::shared_ptr<Wire>> wire = fabric_->dial(node_, address);
    if (!wire) return failure(wire.error());
    return std::make_unique<MemoryStream>(fabric_, std::move(*wire), &Wire::dialler);
  }

 private:
  std::shared_ptr<Fabric> fabric_;
  std::shared_ptr<Node> node_;
};

}  // namespace

std::shared_ptr<transport::Network> networkOf(std::shared_ptr<Fabric> fabric, std::shared_ptr<Node> node) {
  return std::make_shared<MemoryNetwork>(std::move(fabric), std::move(node));
}

}  // namespace baton::testkit

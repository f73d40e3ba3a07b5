#pragma once

#include <baton/base/time.hpp>
#include <baton/transport/address.hpp>

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace baton::blocks {

/// Something that a server holds for a peer between its messages.
class Leased {
 public:
  virtual ~Leased() = default;

  /// Whether destroying it never waits.
  [[nodiscard]] virtual bool endsAtOnce() const = 0;
};

/// The streams and uploads of one server, by id and by peer, each with the time at which it lapses.
class LeaseTable {
 public:
  struct Lease {
    std::shared_ptr<Leased> held;
    RpcAddress owner;
    TimePoint expiry;
    std::size_t blocks = 0;  ///< That it pins. An upload pins none.
  };
  struct Holdings {
    std::unordered_set<std::uint64_t> ids;
    std::size_t blocks = 0;
  };

  /// `id` must be new.
  void add(std::uint64_t id, Lease lease) {
    Holdings& holdings = byOwner_[lease.owner];
    holdings.ids.insert(id);
    holdings.blocks += lease.blocks;
    leases_.emplace(id, std::move(lease));
  }

  /// Null if there is none. Only the expiry may be changed.
  Lease* find(std::uint64_t id) {
    const auto found = leases_.find(id);
    return found != leases_.end() ? &found->second : nullptr;
  }

  /// `id` must be there.
  Lease take(std::uint64_t id) {
    Lease lease = std::move(leases_.extract(id).mapped());
    const auto holdings = byOwner_.find(lease.owner);
    holdings->second.ids.erase(id);
    holdings->second.blocks -= lease.blocks;
    if (holdings->second.ids.empty()) byOwner_.erase(holdings);
    return lease;
  }

  /// Null if `owner` holds nothing.
  [[nodiscard]] const Holdings* holdingsOf(const RpcAddress& owner) const {
    if (byOwner_.empty()) return nullptr;
    const auto found = byOwner_.find(owner);
    return found != byOwner_.end() ? &found->second : nullptr;
  }

  [[nodiscard]] const std::unordered_map<std::uint64_t, Lease>& all() const { return leases_; }

 private:
  std::unordered_map<std::uint64_t, Lease> leases_;
  std::unordered_map<RpcAddress, Holdings> byOwner_;
};

}  // namespace baton::blocks

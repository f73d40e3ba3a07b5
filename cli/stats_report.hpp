#pragma once

#include <baton/base/time.hpp>
#include <baton/rpc/stats.hpp>

namespace baton::cli {

/// An earlier snapshot, against which rates are shown.
struct EarlierStats {
  RpcStats stats;
  Duration age;
};

/// Prints tables for people. `earlier` may be null.
void printStatsTables(const RpcAddress& address, const RpcStats& stats, const EarlierStats* earlier);
/// Prints one line of JSON, with the names of RpcStats's fields.
void printStatsJson(const RpcAddress& address, const RpcStats& stats);

}  // namespace baton::cli

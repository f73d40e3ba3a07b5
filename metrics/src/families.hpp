#pragma once

#include <baton/rpc/stats.hpp>

#include <prometheus/metric_family.h>

namespace baton {

/// Every figure of `stats`, with its name and labels.
std::vector<prometheus::MetricFamily> toFamilies(const RpcStats& stats);

}  // namespace baton

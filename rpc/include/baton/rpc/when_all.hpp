#pragma once

#include <baton/rpc/future.hpp>

#include <vector>

namespace baton {

/// The outcomes of all `futures`, in their order. Cancelling it cancels them.
template <detail::IsFuture F>
Future<std::vector<Result<typename F::Value>>> whenAll(std::vector<F> futures) {
  using Outcomes = std::vector<Result<typename F::Value>>;
  struct Gathering {
    void arrive() {
      if (--missing > 0) return;
      Outcomes outcomes;
      outcomes.reserve(parts.size());
      for (const F& part : parts) outcomes.push_back(part.state()->take());
      promise.complete(std::move(outcomes));
    }

    std::vector<F> parts;
    Promise<Outcomes> promise;
    std::atomic<std::size_t> missing{parts.size() + 1};
  };
  const auto source = detail::PromiseSource::following(futures.empty() ? nullptr : futures.front().state().get());
  const std::shared_ptr<Gathering> gathering(new Gathering{std::move(futures), Promise<Outcomes>(source)});
  Future<Outcomes> all = gathering->promise.future();
  gathering->promise.onCancel([gathering] {
    for (const F& part : gathering->parts) part.cancel();
  });
  gathering->promise.onBlocked([weak = std::weak_ptr(gathering)](const Executor& waiter) {
    if (const auto held = weak.lock()) {
      for (const F& part : held->parts) part.state()->source->awaitedBy(waiter);
    }
  });
  for (const F& part : gathering->parts) {
    // Whoever waits for the whole drives one loop only.
    if (part.state()->source->reactor() != source->reactor()) part.state()->expectLater();
    part.state()->addInternal(detail::continuation([gathering] { gathering->arrive(); }));
  }
  gathering->arrive();
  return all;
}

}  // namespace baton

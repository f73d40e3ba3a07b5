// How a BlockTransferService lists and removes a peer's blocks. These are plain asks, with no Transfer behind them.
#include <baton/endpoints/block_messages.hpp>

#include "client/client_context.hpp"

namespace baton {
namespace blocks {
namespace {

template <class M>
Future<typename M::Reply> askEndpoint(const ClientContext& context, const RpcAddress& peer, M message) {
  return context.env->endpointRef(peer, context.config.endpointName)
      .ask(std::move(message), {.timeout = context.timeout()});
}

/// A listing, asked for page by page.
struct Listing {
  static void askNext(const std::shared_ptr<Listing>& listing) {
    const DetachedScope detached;
    ListBlocks request{listing->prefix, listing->found.empty() ? "" : listing->found.back().id};
    auto after = request.after;
    askEndpoint(*listing->context, listing->peer, std::move(request))
        .onComplete([listing, after = std::move(after)](Result<std::vector<BlockInfo>> page) {
          if (page && !page->empty() && page->back().id <= after) {
            page = failure(ErrorCode::remote, "the listing of " + listing->peer.toString() + " is out of order");
          }
          if (!page || page->empty()) {
            listing->promise.complete(page ? std::move(listing->found) : std::move(page));
            return;
          }
          std::ranges::move(*page, std::back_inserter(listing->found));
          askNext(listing);
        });
  }

  std::shared_ptr<ClientContext> context;
  RpcAddress peer;
  std::string prefix;
  Promise<std::vector<BlockInfo>> promise{*context->env};
  std::vector<BlockInfo> found{};
};

}  // namespace
}  // namespace blocks

Future<std::vector<BlockInfo>> BlockTransferService::listBlocks(const RpcAddress& peer, std::string_view prefix) const {
  const auto listing = std::make_shared<blocks::Listing>(blocks::Listing{context_, peer, std::string(prefix)});
  auto future = listing->promise.future();
  blocks::Listing::askNext(listing);
  return future;
}

Future<void> BlockTransferService::removeBlock(const RpcAddress& peer, std::string_view id) const {
  const DetachedScope detached;
  return removeBlocks(peer, {std::string(id)}).then([](const std::vector<Result<void>>& outcomes) {
    orThrow(outcomes.front());
  });
}

Future<std::vector<Result<void>>> BlockTransferService::removeBlocks(const RpcAddress& peer,
                                                                     std::vector<std::string> ids) const {
  const DetachedScope detached;
  auto translate = [peer, ids](const blocks::RemoveBlocks::Reply& refusals) {
    std::vector<Result<void>> outcomes(ids.size());
    for (std::size_t index = 0; index < ids.size(); ++index) {
      const std::optional<blocks::Refusal>& refusal = refusals.at(index);
      if (!refusal) continue;
      outcomes[index] = failure(
          refusal->code, "remove " + blocks::nameOf(ids[index]) + " from " + peer.toString() + ": " + refusal->message);
    }
    return outcomes;
  };
  return blocks::askEndpoint(*context_, peer, blocks::RemoveBlocks{std::move(ids)}).then(std::move(translate));
}

}  // namespace baton

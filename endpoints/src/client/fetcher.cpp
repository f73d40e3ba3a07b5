#include "client/fetcher.hpp"

#include <algorithm>

namespace baton::blocks {
namespace {

constexpr std::size_t kAttemptsPerPeer = 4;

}  // namespace

Fetcher::Fetcher(std::shared_ptr<ClientContext> shared, const Traits& traits, FetchRoutes routes, FetchTarget target,
                 Completion<void> onEnd)
    : Transfer(std::move(shared), traits),
      results_(*context, std::move(target), muted),
      onEnd_(std::move(onEnd)),
      replicas_(std::move(routes.replicas)) {
  const Pacer pacer(timeout(), context->budget->largestShare());
  lanes_.reserve(routes.peers.size());
  for (RpcAddress& peer : routes.peers) lanes_.emplace_back(std::move(peer), pacer);
  for (std::size_t place = 0; place < replicas_.size(); ++place) {
    if (place == 0 || replicas_[place - 1] == FetchRoutes::kEnd) replicaOf_.push_back(place);
  }
  for (std::size_t block = results_.size(); block-- > 0;) {
    const std::uint32_t lane = replicas_.empty() ? 0 : replicas_[replicaOf_[block]];
    if (lane != FetchRoutes::kEnd) {
      lanes_[lane].queue.push_back(block);
    } else {
      homeless_.push_back(block);
    }
  }
}

void Fetcher::advance() {
  if (muted) return;  // Its outcomes reach nobody, so it has to end in the abort that follows.
  if (results_.remaining() == 0) {
    // The last block may have failed only because its wait for a pipe was ended.
    const bool cutShort = alive.valid() && alive.isReady();
    finish(cutShort ? failure(alive.result().error().code(), "the fetch was ended") : Result<void>());
    return;
  }
  for (const std::size_t block : std::exchange(homeless_, {})) {
    post([this, block] { results_.fail(block, Error(ErrorCode::notFound, "no peer is named for it"), nullptr); });
  }
  if (results_.spilled()) moveToPool();
  // One read for each peer in turn, up to an equal part of the budget, so that a stalled one cannot take it all.
  const auto busy = std::ranges::count_if(lanes_, &Lane::hasWork);
  const std::uint64_t part = context->budget->limit() / std::max<std::uint64_t>(busy, 1);
  for (bool more = true; more;) {
    more = false;
    for (std::size_t turn = 0; turn < lanes_.size(); ++turn) {
      more = readMore(lanes_[(firstLane_ + turn) % lanes_.size()], part) || more;
    }
  }
  ++firstLane_;
}

bool Fetcher::readMore(Lane& lane, std::uint64_t mostBytes) {
  if (!lane.hasWork() || lane.reads >= lane.pacer.window() || lane.reads * lane.pacer.piece() >= mostBytes)
    return false;
  if (!ready(lane, results_.options().sparkExecutorId)) return false;
  bool heldBack = false;
  for (const auto& attempt : lane.attempts) {
    const std::optional<UpcomingRead> upcoming = attempt->reader->upcoming(lane.pacer.piece());
    if (upcoming && tryRead(lane, attempt, *upcoming)) return true;
    heldBack = heldBack || upcoming;
  }
  if (heldBack || lane.queue.empty() || lane.attempts.size() >= kAttemptsPerPeer) return false;
  openAttempt(lane);
  return true;
}

void Fetcher::openAttempt(Lane& lane) {
  auto attempt = std::make_shared<Attempt>();
  std::vector<WantedBlock> wanted;
  wanted.reserve(std::min(lane.queue.size(), lane.idsPerOpen));
  attempt->blocks.reserve(wanted.capacity());
  while (!lane.queue.empty() && wanted.size() < lane.idsPerOpen) {
    const std::size_t block = lane.queue.back();
    lane.queue.pop_back();
    if (auto want = results_.want(block, alive)) {
      wanted.push_back(std::move(*want));
      attempt->blocks.push_back(block);
    } else {
      post([this, block, &lane, error = want.error()] { results_.fail(block, error, &lane.peer); });
    }
  }
  if (wanted.empty()) return;
  attempt->unsettled = wanted.size();
  attempt->reader = lane.dialect->openBlocks(std::move(wanted));
  lane.attempts.push_back(std::move(attempt));
}

bool Fetcher::tryRead(Lane& lane, const std::shared_ptr<Attempt>& attempt, const UpcomingRead& upcoming) {
  const bool opens = attempt->readsDone == 0 && attempt->reads.empty();
  std::uint64_t maxBytes = lane.pacer.piece();
  std::optional<Budget::Share> share;
  if (opens && lane.reads == 0) {
    // Never queued, so that a small block does not wait behind large ones. It brings less when the budget is tight.
    if (!context->budget->ample()) maxBytes = kChunkSize;
    share = context->budget->take(maxBytes);
  } else if (upcoming.partOf == 0 || !results_.gathersInMemory(upcoming.partOf)) {
    share = admit(upcoming.bytes, lane.reads == 0);
  } else {
    // A block that gathers in memory is paid for at its start, so that nothing can keep it from being finished.
    share = upcoming.firstPart ? admit(upcoming.partOf, lane.reads == 0) : Budget::Share();
  }
  if (!share) return false;

  const TimePoint now = context->env->now();
  if (lane.reads++ == 0 && lane.failures == 0) lane.lastProgress = now;
  const std::uint64_t number = attempt->readsDone + attempt->reads.size();
  attempt->reads.push_back({std::move(*share), now});
  attempt->reader->read(maxBytes, asStep<std::vector<BlockPiece>>([this, &lane, attempt, number](auto answer) {
                          onAnswer(lane, *attempt, number, std::move(answer));
                        }));
  return true;
}

void Fetcher::onAnswer(Lane& lane, Attempt& attempt, std::uint64_t number, Result<std::vector<BlockPiece>> answer) {
  if (attempt.reader == nullptr) return;
  if (!answer && number == 0 && answer.error().code() == ErrorCode::tooLarge && attempt.blocks.size() > 1) {
    lane.idsPerOpen = std::min(lane.idsPerOpen, attempt.blocks.size() / 2);  // The peer's limit is lower than usual.
    endAttempt(lane, attempt);
    return;
  }
  if (!answer) {
    linkFailed(lane, answer.error());
    return;
  }
  Read& answered = attempt.reads[number - attempt.readsDone];
  std::uint64_t bytes = 0;
  for (const BlockPiece& piece : *answer) bytes += piece.bytes.size();
  if (number != 0) lane.pacer.answered(bytes, context->env->now() - answered.asked);
  answered.pieces = std::move(*answer);

  const std::uint64_t reachBefore = results_.reach();
  bool goesOn = true;
  while (goesOn && !attempt.reads.empty() && attempt.reads.front().pieces) {
    Read read = std::move(attempt.reads.front());
    attempt.reads.erase(attempt.reads.begin());
    ++attempt.readsDone;
    --lane.reads;
    for (BlockPiece& piece : *read.pieces) goesOn = accept(lane, attempt, piece) && goesOn;
  }
  if (!goesOn || attempt.unsettled == 0) endAttempt(lane, attempt);
  results_.reportProgress();
  // After the callbacks, whose time is not the peer's. Bytes that a retry fetches again prove it alive, but no more.
  if (results_.remaining() == 0) return;
  const TimePoint now = context->env->now();
  if (bytes != 0) lane.lastProgress = now;
  if (results_.reach() > reachBefore) lane.progressed(now);
}

bool Fetcher::accept(Lane& lane, Attempt& attempt, BlockPiece& piece) {
  const std::size_t block = attempt.blocks.at(piece.index);
  if (block == Attempt::kSettled) return true;
  const bool lastPiece = piece.offset + piece.bytes.size() >= piece.blockSize;
  using enum FetchResults::Effect;
  const auto effect = piece.error ? mismatched : results_.accept(block, piece, lane.peer);
  if (effect == advanced) return true;
  attempt.blocks[piece.index] = Attempt::kSettled;
  --attempt.unsettled;
  if (effect == mismatched) {
    if (const std::optional<Error> error = piece.error ? piece.error : results_.damage(block)) {
      giveUpOnPeer(block, lane, *error);
    } else {
      results_.interrupt(block);
      lane.queue.push_back(block);
      ++context->retries;
    }
  }
  // The rest of a large block that has ended early is not worth waiting for.
  return lastPiece;
}

void Fetcher::endAttempt(Lane& lane, Attempt& attempt) {
  attempt.reader.reset();
  lane.reads -= attempt.reads.size();
  attempt.reads.clear();
  for (std::size_t place = attempt.blocks.size(); attempt.unsettled != 0 && place-- > 0;) {
    if (attempt.blocks[place] == Attempt::kSettled) continue;
    results_.interrupt(attempt.blocks[place]);
    lane.queue.push_back(attempt.blocks[place]);
  }
  std::erase_if(lane.attempts, [&](const auto& held) { return held.get() == &attempt; });
}

void Fetcher::linkFailed(Link& link, const Error& error) {
  Lane& lane = static_cast<Lane&>(link);
  lane.stopWaiting();
  while (!lane.attempts.empty()) endAttempt(lane, *std::shared_ptr(lane.attempts.back()));
  if (!mayRetry(lane, error)) lane.lost = error;
  // One broken connection may be chance. After that, a block that has another replica does not wait.
  if (lane.lost || lane.failures > 1) {
    const std::vector<std::size_t> blocks = std::exchange(lane.queue, {});
    const auto stays = [&](std::size_t block) { return !lane.lost && !hasReplica(block); };
    std::ranges::copy_if(blocks, std::back_inserter(lane.queue), stays);
    for (const std::size_t block : blocks) {
      if (!stays(block)) giveUpOnPeer(block, lane, error);
    }
  }
  if (!lane.queue.empty()) backOff(lane);
}

bool Fetcher::hasReplica(std::size_t block) const {
  if (replicas_.empty()) return false;
  for (std::size_t place = replicaOf_[block] + 1; replicas_[place] != FetchRoutes::kEnd; ++place) {
    if (!lanes_[replicas_[place]].lost) return true;
  }
  return false;
}

void Fetcher::giveUpOnPeer(std::size_t block, const Lane& lane, const Error& error) {
  if (!hasReplica(block)) {
    results_.fail(block, error, &lane.peer);
    return;
  }
  results_.failOver(block, error, lane.peer);
  Lane* next = nullptr;
  while (next == nullptr || next->lost) next = &lanes_[replicas_[++replicaOf_[block]]];
  if (next->reads == 0 && !next->waiting()) next->lastProgress = context->env->now();
  next->queue.push_back(block);
}

void Fetcher::checkProgress(const Check& check) {
  for (Lane& lane : lanes_) {
    if (lane.reads == 0 && !lane.waiting()) continue;
    if (const auto error = overdue(lane, check)) linkFailed(lane, *error);
  }
}

void Fetcher::abort(const Error& error) {
  for (Lane& lane : lanes_) {
    while (!lane.attempts.empty()) endAttempt(lane, *std::shared_ptr(lane.attempts.back()));
  }
  const bool fromOutside = error.code() == ErrorCode::stopped || error.code() == ErrorCode::cancelled;
  const Error forBlocks = fromOutside ? error : Error(ErrorCode::cancelled, error.within("the fetch was ended").what());
  for (std::size_t block = 0; block < results_.size(); ++block) {
    try {
      if (!results_.concluded(block)) results_.fail(block, forBlocks, lanes_.size() == 1 ? &lanes_[0].peer : nullptr);
    } catch (...) {  // The Future has room for only the first failure.
    }
  }
  finish(failure(error));
}

void Fetcher::finish(Result<void> outcome) {
  markEnded();
  for (Lane& lane : lanes_) lane.stopWaiting();
  results_.close();
  std::exchange(onEnd_, {})(std::move(outcome));
}

}  // namespace baton::blocks

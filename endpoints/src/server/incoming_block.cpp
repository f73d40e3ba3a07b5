#include "server/incoming_block.hpp"

namespace baton::blocks {

IncomingBlock::IncomingBlock(std::shared_ptr<const ServedStore> served, std::string id,
                             std::optional<std::uint64_t> size, PutOptions options)
    : served_(std::move(served)),
      id_(std::move(id)),
      size_(size),
      options_(std::move(options)),
      atOnce_(!served_->waitsForCommits && served_->store->writesAtOnce(size_, options_)),
      outcome_(checkLimits(id_, options_.metadata)) {}

void IncomingBlock::append(Buffer bytes, bool last, Completion<void> done) {
  if (!complete_) extendChecksums(checksums_, received_, bytes.view());
  append(std::move(bytes), {}, last, std::move(done));
}

void IncomingBlock::append(Buffer bytes, std::span<const std::uint32_t> checksums, bool last, Completion<void> done) {
  const std::uint64_t total = received_ + bytes.size();
  if (complete_ || (size_ && (last ? total != *size_ : total > *size_))) {
    done(failure(ErrorCode::invalidArgument, "the upload is not of the size that it declared"));
    return;
  }
  checksums_.insert(checksums_.end(), checksums.begin(), checksums.end());
  received_ = total;
  complete_ = last;
  served_->bytesTaken.fetch_add(static_cast<std::int64_t>(bytes.size()), std::memory_order_relaxed);
  enqueue({std::move(bytes), last, std::move(done)});
}

void IncomingBlock::confirm(Completion<void> done) { enqueue({std::nullopt, false, std::move(done)}); }

void IncomingBlock::enqueue(Step step) {
  {
    const std::scoped_lock lock(mutex_);
    steps_.push_back(std::move(step));
    if (std::exchange(working_, true)) return;
  }
  served_->run(atOnce_, [self = shared_from_this()] { self->work(); });
}

void IncomingBlock::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    working_ = !steps_.empty();
    if (!working_) return;
    Step step = std::move(steps_.front());
    steps_.erase(steps_.begin());
    lock.unlock();

    if (step.bytes && outcome_) write(std::move(*step.bytes));
    if (!step.last || !outcome_) {
      step.done(outcome_);
      continue;
    }
    // The steps behind it are confirmations, which go on wherever the commit ends.
    auto committed = [self = shared_from_this(), done = std::move(step.done)](Result<void> outcome) {
      self->outcome_ = outcome;
      done(std::move(outcome));
      self->work();
    };
    const std::unique_ptr<BlockWriter> writer = std::move(writer_);
    if (served_->waitsForCommits) return writer->BlockWriter::commitThen(std::move(checksums_), std::move(committed));
    return writer->commitThen(std::move(checksums_), std::move(committed));
  }
}

void IncomingBlock::write(Buffer bytes) {
  try {
    if (writer_ == nullptr) writer_ = served_->store->createBlock(id_, size_, options_);
    if (!bytes.empty()) writer_->append(std::move(bytes));
  } catch (...) {
    outcome_ = failure(currentError(ErrorCode::remote));
    writer_.reset();
  }
}

}  // namespace baton::blocks

#include "client/uploader.hpp"

#include "client/block_sink.hpp"

namespace baton::blocks {
namespace {

/// What a piece counts for at least, which bounds the number of tiny uploads under way.
constexpr std::uint64_t kSmallestShare = 4 << 10;

}  // namespace

Uploader::Uploader(std::shared_ptr<ClientContext> shared, const RpcAddress& peer, std::string_view id, Buffer bytes,
                   UniqueFd input, UploadOptions options)
    : Transfer(std::move(shared), {.touchesFiles = bytes.file() != nullptr,
                                   .waitsForDescriptor = static_cast<bool>(input),
                                   .callsUser = static_cast<bool>(options.onProgress),
                                   .timeout = options.timeout}),
      promise_(*context->env),
      block_{std::string(id),
             input ? std::nullopt : std::optional(bytes.size()),
             {options.level, options.replace, std::move(options.metadata)},
             context->config.sparkKryo},
      onProgress_(std::move(options.onProgress)),
      bytes_(std::move(bytes)),
      link_(peer),
      pacer_(timeout(), context->budget->largestShare()) {
  if (input) input_ = std::make_shared<const Descriptor>(std::move(input), "the input", alive);
}

Future<void> Uploader::run() {
  Future<void> future = promise_.future();
  start(promise_);
  future.inheritCancellation();
  return future;
}

void Uploader::advance() {
  if (sender_ == nullptr) orThrow(checkLimits(block_.id, block_.options.metadata));
  if (!ready(link_, {})) return;
  if (sender_ == nullptr) {
    if (!block_.size && link_.dialect->needsUploadSize()) {
      if (!reading_) spoolInput();
      return;
    }
    sender_ = link_.dialect->beginUpload(block_);
  }
  do {
    while (sent_ < window_.size()) send(sent_++);
  } while (readPiece());
}

void Uploader::spoolInput() {
  if (read_ != 0) throw Error(ErrorCode::disconnected, "another kind of peer has taken the place of the first");
  reading_ = true;
  auto spool = [input = input_, pool = context->env->buffers(), directory = context->spillDirectory()] {
    const std::unique_ptr<BlockSink> file = temporaryFileSink(directory);
    file->start(0, 0);
    while (true) {
      const Buffer piece = input->read(kPieceSize, pool);
      file->write(piece.view(), {});
      if (piece.size() < kPieceSize) return file->finish();
    }
  };
  context->env->offload(std::move(spool)).onComplete(asStep<Buffer>([this](Result<Buffer> spooled) {
    bytes_ = orThrow(std::move(spooled));
    block_.size = bytes_.size();
    endWaitForInput();
    moveToPool();
  }));
}

bool Uploader::readPiece() {
  if (readAll_ || reading_ || window_.size() >= pacer_.window()) return false;
  const std::uint64_t size = block_.size ? std::min(pacer_.piece(), *block_.size - read_) : pacer_.piece();
  auto share = admit(std::max(size, kSmallestShare), window_.empty());
  if (!share) return false;
  if (block_.size) {
    const bool last = read_ + size == *block_.size;
    Buffer piece;
    try {
      piece = loadRange(bytes_, read_, size, context->env->buffers());
    } catch (const Error&) {
      requireUnchanged(bytes_);
      throw;
    }
    // After the read, so that the last piece, which commits the block, leaves only if all were of one version.
    requireUnchanged(bytes_);
    addPiece(std::move(piece), last, std::move(*share));
    return true;
  }
  reading_ = true;
  auto added = [this, size, share = std::move(*share)](Result<Buffer> piece) mutable {
    endWaitForInput();
    const bool last = piece.has_value() && piece->size() < size;
    addPiece(orThrow(std::move(piece)), last, std::move(share));
  };
  context->env->offload([input = input_, size, pool = context->env->buffers()] { return input->read(size, pool); })
      .onComplete(asStep<Buffer>(std::move(added)));
  return false;
}

void Uploader::endWaitForInput() {
  reading_ = false;
  if (window_.empty()) link_.lastProgress = context->env->now();  // The peer had nothing to answer meanwhile.
}

void Uploader::addPiece(Buffer bytes, bool last, Budget::Share share) {
  OutgoingPiece piece{read_, std::move(bytes), {}, last};
  extendChecksums(piece.checksums, 0, piece.bytes.view());
  read_ += piece.bytes.size();
  readAll_ = last;
  window_.push_back({std::move(piece), std::move(share)});
}

void Uploader::send(std::size_t place) {
  window_[place].sent = context->env->now();
  if (place == 0 && link_.lastFailure.empty()) link_.lastProgress = window_[place].sent;
  sender_->send(window_[place].piece,
                asStep<void>([this, number = firstNumber_ + place, round = round_](const Result<void>& answer) {
                  onAnswer(number, round, answer);
                }));
}

void Uploader::onAnswer(std::uint64_t number, std::uint64_t round, const Result<void>& answer) {
  if (number < firstNumber_) return;
  if (!answer) {
    if (round == round_) linkFailed(link_, answer.error());
    return;
  }
  // A peer takes pieces in order, so this speaks for those before it too.
  const std::size_t count = number - firstNumber_ + 1;
  const Unacknowledged& acknowledged = window_[count - 1];
  const std::uint64_t done = acknowledged.piece.offset + acknowledged.piece.bytes.size();
  const bool last = acknowledged.piece.last;
  if (!last) pacer_.answered(acknowledged.piece.bytes.size(), context->env->now() - acknowledged.sent);
  window_.erase(window_.begin(), window_.begin() + static_cast<std::ptrdiff_t>(count));
  firstNumber_ += count;
  sent_ -= std::min(sent_, count);
  if (onProgress_ && !muted) onProgress_(done, block_.size.value_or(last ? done : 0));
  if (last) {
    finish({});
    return;
  }
  link_.lastProgress = context->env->now();
  // A try that starts again and fails at the same place has made no progress, and must not go on for ever.
  if (done > furthest_ || !block_.size) link_.progressed(link_.lastProgress);
  furthest_ = std::max(furthest_, done);
}

void Uploader::linkFailed(Link& /*link*/, const Error& error) {
  ++round_;
  sent_ = 0;
  const bool resumes = sender_ == nullptr || sender_->canResume();
  if (error.code() == ErrorCode::overloaded && resumes) {
    link_.lastFailure = error.what();  // The Outbox is full, which is no fault: only the timeout limits the wait.
  } else if (error.code() == ErrorCode::overloaded || !mayRetry(link_, error) || (!resumes && !restart())) {
    abort(error);
    return;
  }
  backOff(link_);
}

bool Uploader::restart() {
  if (!block_.size && furthest_ != 0) return false;
  sender_.reset();
  firstNumber_ += window_.size();  // Late answers are the old sender's.
  if (!block_.size) return true;
  window_.clear();
  read_ = 0;
  readAll_ = false;
  return true;
}

void Uploader::checkProgress(const Check& check) {
  const std::uint64_t readBack = sender_ != nullptr ? sender_->bytesReadBack() : 0;
  if (readBack > std::exchange(readBack_, readBack)) link_.lastProgress = check.now;
  if (link_.waiting() || !window_.empty()) {
    if (const auto error = overdue(link_, check)) abort(*error);
  } else if (reading_ && read_ != 0) {
    addPiece({}, false, {});  // Renews the lease while the input is silent.
  }
}

void Uploader::abort(const Error& error) {
  finish(failure(error.within("upload " + nameOf(block_.id) + " to " + link_.peer.toString())));
}

void Uploader::finish(Result<void> outcome) {
  markEnded();
  link_.stopWaiting();
  sender_.reset();
  window_.clear();
  bytes_ = {};
  onProgress_ = {};
  promise_.complete(std::move(outcome));
}

}  // namespace baton::blocks

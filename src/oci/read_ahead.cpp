#include "oci/read_ahead.hpp"

#include "base/files.hpp"

namespace space::oci {

namespace {

constexpr size_t kPieceSize = 256 * kKiB;

}  // namespace

ReadAhead::ReadAhead(size_t max_bytes, Produce produce)
    : max_pieces_(max_bytes / kPieceSize),
      thread_([this, work = std::move(produce)](const std::stop_token& stop) { run(work, stop); }) {
}

void ReadAhead::run(const Produce& produce, const std::stop_token& stop) {
  std::string piece;
  const Sink gather = [&](std::string_view bytes) {
    piece += bytes;
    if (piece.size() >= kPieceSize) hand_over(piece, stop);
  };
  std::exception_ptr error;
  try {
    produce(gather, stop);
    if (!piece.empty()) hand_over(piece, stop);
  } catch (...) {
    error = std::current_exception();
  }
  const std::scoped_lock lock{mutex_};
  error_ = std::move(error);
  has_ended_ = true;
  changed_.notify_all();
}

// Queues `piece`, and leaves an empty buffer in its place.
void ReadAhead::hand_over(std::string& piece, const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, stop, [&] { return ready_.size() < max_pieces_; });
  throw_if_stopped(stop);
  ready_.push_back(std::exchange(piece, {}));
  if (!spare_.empty()) {
    piece = std::move(spare_.back());
    spare_.pop_back();
  }
  changed_.notify_all();
}

std::string_view ReadAhead::next(const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, stop, [&] { return !ready_.empty() || has_ended_; });
  throw_if_stopped(stop);
  if (ready_.empty()) {
    if (error_) std::rethrow_exception(error_);
    return {};
  }
  current_.clear();
  spare_.push_back(std::exchange(current_, std::move(ready_.front())));
  ready_.pop_front();
  changed_.notify_all();
  return current_;
}

}  // namespace space::oci

#include "gateway/recording/recorder.hpp"

#include "base/id.hpp"
#include "base/sparse.hpp"

namespace space::gateway {

void Recorder::use(std::string name, Fd file, int64_t max_bytes) {
  name_ = std::move(name);
  file_ = std::move(file);
  size_ = file_ ? size_of(file_) : 0;
  max_bytes_ = max_bytes;
}

// A frame that is written only in part is overwritten by the next.
void Recorder::append(std::string_view frame) {
  if (!is_on()) return;
  if (size_ + std::ssize(frame) > max_bytes_)
    throw recording_error(name_, "has no more room, in the storage quota or on the node's disk");
  try {
    write_at(file_, size_, frame);
  } catch (const Error& error) {
    throw recording_error(name_, cat("cannot be written: ", error.what()));
  }
  size_ += std::ssize(frame);
}

uint64_t Recorder::begin(const HeadFrame& head) {
  uint64_t exchange = 0;
  random_bytes(sizeof(exchange)).copy(reinterpret_cast<char*>(&exchange), sizeof(exchange));
  append(make_frame_of(FrameKind::head, exchange, head));
  return exchange;
}

void Recorder::add(uint64_t exchange, std::string_view piece) {
  for (size_t at = 0; at < piece.size(); at += kMaxFrameBytes)
    append(make_frame(FrameKind::data, exchange, piece.substr(at, kMaxFrameBytes)));
}

void Recorder::end(uint64_t exchange, const EndFrame& end) {
  append(make_frame_of(FrameKind::end, exchange, end));
}

}  // namespace space::gateway

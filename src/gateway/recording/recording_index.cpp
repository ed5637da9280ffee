#include "gateway/recording/recording_index.hpp"

namespace space::gateway {

RecordingIndex::RecordingIndex(std::string name, Fd file)
    : name_(std::move(name)), file_(std::move(file)) {
  std::map<uint64_t, Exchange> unfinished;
  for (int64_t at = 0; const auto frame = read_frame_header(file_, at);
       at += int64_t{sizeof(FrameHeader)} + frame->size) {
    if (frame->kind == FrameKind::head) unfinished[frame->exchange] = {at};
    const auto found = unfinished.find(frame->exchange);
    if (found == unfinished.end()) continue;
    Exchange& exchange = found->second;
    if (frame->kind == FrameKind::data) {
      exchange.data.push_back(at);
      exchange.body_bytes += frame->size;
    } else if (frame->kind == FrameKind::end) {
      exchange.end = at;
      auto end = read_as<EndFrame>(at);
      // The node that had a part in the middle of this exchange may have been lost.
      if (end.body_bytes == exchange.body_bytes) {
        by_key_[std::move(end.key)].push_back(exchanges_.size());
        exchanges_.push_back(std::move(exchange));
      }
      unfinished.erase(found);
    }
  }
}

std::span<const size_t> RecordingIndex::find(const std::string& key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? std::span<const size_t>{} : found->second;
}

std::string RecordingIndex::read(int64_t offset) const {
  if (auto payload = read_frame(file_, offset)) return std::move(*payload);
  throw recording_error(name_, cat("is damaged at byte ", offset));
}

}  // namespace space::gateway

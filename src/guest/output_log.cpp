#include "guest/output_log.hpp"

#include <algorithm>
#include <utility>

namespace space::guest {
namespace {

// The memory charged for each chunk on top of its data. Without it, one-byte writes that alternate
// between stdout and stderr would use far more memory than the budget.
constexpr size_t kChunkOverhead = 64;
constexpr uint64_t kMaxUnread = 2 * OutputLog::kChunkBytes;

}  // namespace

OutputLog::Reader::Reader(OutputLog& log, uint64_t offset) : log_(log) {
  const bool kept = offset >= log.begin() && offset <= log.end();
  position_ = log.readers_.insert(log.readers_.end(), kept ? offset : log.begin());
}

protocol::Output OutputLog::Reader::next() {
  const Chunk& chunk =
      *std::prev(std::ranges::upper_bound(log_.chunks_, offset(), {}, &Chunk::offset));
  const std::string_view data = std::string_view{chunk.data}.substr(offset() - chunk.offset);
  *position_ += data.size();
  return {chunk.source, data};
}

void OutputLog::append(protocol::Source source, std::string_view data) {
  if (data.empty()) return;
  if (chunks_.empty() || chunks_.back().source != source ||
      chunks_.back().data.size() >= kSealedBytes ||
      chunks_.back().data.size() + data.size() > kChunkBytes) {
    chunks_.push_back({end_, source, {}});
    memory_ += kChunkOverhead;
  }
  chunks_.back().data += data;
  end_ += data.size();
  memory_ += data.size();
}

void OutputLog::exchange(protocol::Source source, std::string& buffer) {
  const size_t size = buffer.size();
  chunks_.push_back({end_, source, std::exchange(buffer, std::exchange(spare_chunk, {}))});
  buffer.resize(size);
  end_ += size;
  memory_ += size + kChunkOverhead;
}

void OutputLog::trim(size_t limit) {
  const uint64_t needed_from = slowest_reader();
  while (memory_ > limit && chunks_.front().offset + chunks_.front().data.size() <= needed_from) {
    memory_ -= chunks_.front().data.size() + kChunkOverhead;
    if (chunks_.front().data.size() == kChunkBytes) spare_chunk = std::move(chunks_.front().data);
    chunks_.pop_front();
  }
}

bool OutputLog::is_ahead_of_readers() const { return end_ - slowest_reader() >= kMaxUnread; }

uint64_t OutputLog::slowest_reader() const {
  return readers_.empty() ? end_ : *std::ranges::min_element(readers_);
}

}  // namespace space::guest

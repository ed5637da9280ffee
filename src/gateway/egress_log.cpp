#include "gateway/egress_log.hpp"

namespace space::gateway {

void EgressLog::open(Fd file) {
  entries_.clear();
  for (const auto& [sequence, text] : file_.open(std::move(file)))
    entries_.push_back(
        std::make_shared<LogEntry>(from_json<LogEntry>(parse_json(text, "the egress log"))));
}

void EgressLog::close() {
  entries_.clear();
  file_.close();
}

EgressLog::Entry EgressLog::add(LogEntry entry) {
  entry.sequence = entries_.empty() ? 1 : entries_.back()->sequence + 1;
  entries_.push_back(std::make_shared<LogEntry>(std::move(entry)));
  if (entries_.size() > kMaxEntries) entries_.pop_front();
  save(*entries_.back());
  return entries_.back();
}

void EgressLog::save(const LogEntry& entry) const {
  if (!entries_.empty() && entry.sequence >= entries_.front()->sequence)
    file_.put(entry.sequence, to_text(to_json(entry)));
}

std::vector<LogEntry> EgressLog::entries() const {
  std::vector<LogEntry> copies;
  copies.reserve(entries_.size());
  for (const Entry& entry : entries_) copies.push_back(*entry);
  return copies;
}

}  // namespace space::gateway

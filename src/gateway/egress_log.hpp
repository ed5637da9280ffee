#pragma once

#include <deque>

#include "gateway/messages.hpp"
#include "gateway/ring_file.hpp"

namespace space::gateway {

// The newest decisions about one sandbox's traffic.
class EgressLog {
 public:
  // Shared with the connection, which keeps updating its byte counts.
  using Entry = std::shared_ptr<LogEntry>;

  // Replaces the entries with those of `file`, and keeps later ones there too.
  void open(Fd file);
  void close();

  Entry add(LogEntry entry);  // Gives it its sequence number.
  // Writes an entry to the file again, after it has changed.
  void save(const LogEntry& entry) const;
  std::vector<LogEntry> entries() const;

 private:
  static constexpr size_t kMaxEntries = LogEntry::kMaxKept;

  std::deque<Entry> entries_;
  RingFile file_{kMaxEntries, 2048};
};

}  // namespace space::gateway

#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "base/stream.hpp"
#include "base/subprocess.hpp"
#include "store/postgres.hpp"

namespace space::store {

// Sends lines of text to the other servers that share a PostgreSQL database, with LISTEN and
// NOTIFY. Any line may be lost, so use a line only as a hint that the database has something new.
class Broadcast {
 public:
  explicit Broadcast(const std::string& url) : Broadcast(url, make_pipe()) {}

  // Queues a line without blocking. The line must be under 1,000 bytes and have no line break.
  void send(std::string_view line);
  // Waits for lines from the other servers. An empty line means that some may have been missed, as
  // after a reconnect.
  Task<std::vector<std::string>> receive();

 private:
  Broadcast(const std::string& url, Pipe wakeup);
  void serve(const std::stop_token& stop);
  void relay(const std::stop_token& stop);
  void deliver(const std::vector<std::string>& payloads);

  Postgres database_;
  std::mutex mutex_;
  std::string outgoing_;
  std::vector<std::string> incoming_;
  Fd send_event_;  // An eventfd that wakes the thread when there is something to send.
  // The two ends of a pipe, through which the thread wakes `receive`.
  Stream wakeup_reader_;
  Fd wakeup_writer_;
  std::jthread thread_;
};

}  // namespace space::store

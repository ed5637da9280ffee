#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "base/stream.hpp"
#include "base/subprocess.hpp"
#include "store/postgres.hpp"

namespace space::store {

// Lines of text between the servers that share a database, by LISTEN and NOTIFY. Any may be lost,
// so they only ever say that there is something to read.
class Broadcast {
 public:
  explicit Broadcast(const std::string& url) : Broadcast(url, make_pipe()) {}

  // Never waits. A line has no line break, and under 1,000 bytes.
  void send(std::string_view line);
  // What the others have sent. An empty line means that some may have been missed.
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
  Fd send_event_;  // Counts up when there is something to send.
  Stream wakeup_reader_;
  Fd wakeup_writer_;
  std::jthread thread_;
};

}  // namespace space::store

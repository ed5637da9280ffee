#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "oci/image_source.hpp"

namespace space::oci {

// One stage of a pipeline: a thread that produces a stream, a bounded way ahead of its reader.
// The destructor stops the thread and waits for it, so it may block.
class ReadAhead {
 public:
  using Produce = std::function<void(const Sink&, const std::stop_token&)>;

  ReadAhead(size_t max_bytes, Produce produce);

  // Returns the next piece, which is valid until the next call, or an empty view at the end. After
  // the last piece, it throws what `produce` threw.
  std::string_view next(const std::stop_token& stop);

 private:
  void run(const Produce& produce, const std::stop_token& stop);
  void hand_over(std::string& piece, const std::stop_token& stop);

  size_t max_pieces_;
  std::string current_;  // Only the reader uses this.

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::string> ready_;
  std::vector<std::string> spare_;  // Reused, because fresh memory costs a fault for each page.
  bool has_ended_ = false;
  std::exception_ptr error_;

  std::jthread thread_;
};

}  // namespace space::oci

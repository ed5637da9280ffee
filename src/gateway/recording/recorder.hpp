#pragma once

#include "gateway/recording/journal.hpp"

namespace space::gateway {

// Appends one sandbox's traffic to the file that the node has given it. The node may replace the
// file at any time, and an exchange then continues in the next one.
class Recorder {
 public:
  // Without a file, nothing is recorded.
  void use(std::string name, Fd file, int64_t max_bytes);
  bool is_on() const { return static_cast<bool>(file_); }

  // These throw if there is no room, since an exchange that is left out would fail its replay.
  uint64_t begin(const HeadFrame& head);  // Returns the number of the exchange.
  void add(uint64_t exchange, std::string_view piece);
  void end(uint64_t exchange, const EndFrame& end);

 private:
  void append(std::string_view frame);

  std::string name_;
  Fd file_;
  int64_t size_ = 0;
  int64_t max_bytes_ = 0;
};

}  // namespace space::gateway

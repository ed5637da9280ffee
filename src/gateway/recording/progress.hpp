#pragma once

#include <string>

#include "base/fd.hpp"

namespace space::gateway {

// Which of a recording's exchanges a sandbox has been given. It is kept in a file, so that a replay
// goes on from the same place after a suspend or a restart. The file has the recording's name on
// one line, and then a byte for each exchange.
class Progress {
 public:
  void open(Fd file) { file_ = std::move(file); }
  void close() { *this = {}; }

  // Starts again from the beginning, unless this is the recording that it was following.
  void follow(const std::string& name);
  bool is_used(size_t place) const { return place < marks_.size() && marks_[place] != 0; }
  void mark_used(size_t place);

 private:
  Fd file_;  // It is missing if the node's disk was full.
  std::string heading_;
  std::string marks_;
};

}  // namespace space::gateway

#pragma once

#include <map>
#include <string>

#include "base/fd.hpp"

namespace space::gateway {

// Keeps the newest of a series of small records in a file, so that they outlive the process. It is
// never synced, and a record that cannot be written or read is simply missing.
class RingFile {
 public:
  RingFile(size_t slots, size_t slot_bytes) : slots_(slots), slot_bytes_(slot_bytes) {}

  // Uses `file` from now on, and returns its records by their numbers.
  std::map<int64_t, std::string> open(Fd file);
  void close() { file_ = Fd{}; }
  void put(int64_t number, std::string_view record) const;

 private:
  size_t slots_;
  size_t slot_bytes_;
  Fd file_;
};

}  // namespace space::gateway

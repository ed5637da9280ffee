#pragma once

#include <map>
#include <span>

#include "gateway/recording/journal.hpp"

namespace space::gateway {

// Finds the whole exchanges of a recording's file.
class RecordingIndex {
 public:
  // The offsets of one exchange's frames.
  struct Exchange {
    int64_t head = 0;
    std::vector<int64_t> data;
    int64_t end = 0;
    int64_t body_bytes = 0;
  };

  RecordingIndex(std::string name, Fd file);  // Blocks.

  const std::string& name() const { return name_; }
  // Returns all exchanges, in the order in which they ended.
  const std::vector<Exchange>& exchanges() const { return exchanges_; }
  // Returns the places in `exchanges` of those with this key.
  std::span<const size_t> find(const std::string& key) const;

  // Returns a frame's payload. Blocks, and throws if the frame is damaged.
  std::string read(int64_t offset) const;
  template <class Payload>
  Payload read_as(int64_t offset) const {
    return protocol::decode_fields<Payload>(read(offset));
  }

 private:
  std::string name_;
  Fd file_;
  std::vector<Exchange> exchanges_;
  std::map<std::string, std::vector<size_t>> by_key_;
};

}  // namespace space::gateway

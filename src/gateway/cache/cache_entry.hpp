#pragma once

#include "base/fd.hpp"
#include "gateway/checksum.hpp"
#include "http/message.hpp"

namespace space::gateway {

// The file of one URL in the cache. Whoever creates it holds a lock on it while filling it. Others,
// in any gateway process, read it as it grows. It is never synced, so it has a checksum instead.
class CacheEntry {
 public:
  enum class State : uint8_t {
    claimed,  // It is new, and we are to fill it.
    awaited,  // Someone else has claimed it, and has no response yet.
    filling,  // Someone else is adding to its body.
    complete,
    abandoned,  // It will never be complete.
  };

  // Opens the file `name` in `folder`, or creates and claims it.
  CacheEntry(const Fd& folder, std::string name);
  CacheEntry(const CacheEntry&) = delete;
  CacheEntry& operator=(const CacheEntry&) = delete;
  ~CacheEntry() { give_up(); }

  State state() const { return state_; }
  // Looks at the file again, if someone else is filling it.
  void refresh();
  void remove();

  // These are known from the state `filling` on.
  const http::Headers& headers() const { return headers_; }
  const std::string& variant() const { return variant_; }
  Time validated_at() const { return Time{Duration{prefix_.validated_at_us}}; }
  int64_t body_bytes() const { return body_bytes_; }  // As many as have been written so far.
  // Returns a piece of the body from `offset`, in `buffer`.
  Task<std::string_view> read(int64_t offset, std::string& buffer) const;
  // Returns a checksum that `is_intact` accepts once the whole body has been added to it.
  Checksum begin_checksum() const;
  bool is_intact(const Checksum& checksum) const { return checksum.value() == prefix_.checksum; }
  void note_validation();
  // The node evicts the files that were changed longest ago, so this changes it now and then.
  void note_use();

  // For whoever has claimed it.
  void begin(http::Headers headers, std::string variant);
  Task<> append(std::string_view piece);
  void commit();
  // Deletes it and wakes those who wait for it, unless it is complete. It can still be read.
  void give_up();

 private:
  struct Prefix {
    uint32_t format = 0;
    uint32_t head_bytes = 0;
    int64_t body_bytes = -1;  // Set when it is complete.
    uint64_t checksum = 0;
    int64_t validated_at_us = 0;
    int64_t used_at_us = 0;
  };

  bool lock(int command, short type) const;
  void load();
  void save_time(int64_t Prefix::* field);
  int64_t body_offset() const { return static_cast<int64_t>(sizeof(Prefix) + head_.size()); }

  const Fd& folder_;
  std::string name_;
  Fd file_;
  State state_ = State::awaited;
  Prefix prefix_;
  std::string head_;  // The variant and the headers, as the file has them.
  std::string variant_;
  http::Headers headers_;
  int64_t body_bytes_ = 0;
  std::optional<Checksum> written_;
};

}  // namespace space::gateway

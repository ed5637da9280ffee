#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <string>

#include "protocol/messages.hpp"

namespace space::guest {

// A process's standard output and error as one numbered run of bytes, of which the newest are kept.
// Nothing that an attached reader has yet to read is ever dropped; instead, `is_ahead_of_readers`
// tells the writer to wait.
class OutputLog {
 public:
  // A position in the log, which holds back everything from there on.
  class Reader {
   public:
    // Starts at `offset`, or at the oldest byte if the log does not have that.
    Reader(OutputLog& log, uint64_t offset);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() { log_.readers_.erase(position_); }

    uint64_t offset() const { return *position_; }
    bool at_end() const { return offset() == log_.end(); }
    // The next run of bytes from one source, valid until the log changes. Not at the end.
    protocol::Output next();

   private:
    OutputLog& log_;
    std::list<uint64_t>::iterator position_;
  };

  static constexpr size_t kChunkBytes = size_t{512} * 1024;
  // A run of this size is never added to, so it stays where it is until it is dropped.
  static constexpr size_t kSealedBytes = size_t{128} * 1024;

  void append(protocol::Source source, std::string_view data);
  // Appends all of `buffer` without copying it, and leaves another of its size in its place.
  void exchange(protocol::Source source, std::string& buffer);
  // Drops the oldest output until at most `limit` bytes of memory are used, if readers allow.
  void trim(size_t limit);

  uint64_t begin() const { return chunks_.empty() ? end_ : chunks_.front().offset; }
  uint64_t end() const { return end_; }
  size_t memory() const { return memory_; }
  bool has_readers() const { return !readers_.empty(); }
  bool is_ahead_of_readers() const;

 private:
  struct Chunk {
    uint64_t offset;
    protocol::Source source;
    std::string data;
  };

  uint64_t slowest_reader() const;

  std::deque<Chunk> chunks_;
  std::list<uint64_t> readers_;
  static inline std::string
      spare_chunk;  // The last full chunk that was dropped, whose pages are warm.
  uint64_t end_ = 0;
  size_t memory_ = 0;
};

}  // namespace space::guest

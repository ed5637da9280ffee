#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <string>

#include "protocol/messages.hpp"

namespace space::guest {

// A process's stdout and stderr as one sequence of bytes, addressed by offset. Only the newest
// bytes are kept, but bytes that an attached reader has not read are never dropped. When a reader
// is slow, `is_ahead_of_readers` tells the writer to wait instead.
class OutputLog {
 public:
  // A read position in the log. While it exists, `trim` keeps every byte from that position on.
  class Reader {
   public:
    // Starts at `offset`, or at the oldest byte kept if `offset` is not in the log.
    Reader(OutputLog& log, uint64_t offset);
    Reader(const Reader&) = delete;
    Reader& operator=(const Reader&) = delete;
    ~Reader() { log_.readers_.erase(position_); }

    uint64_t offset() const { return *position_; }
    bool at_end() const { return offset() == log_.end(); }
    // Returns the next bytes, all from one source, and advances past them. They are valid until the
    // log changes. Must not be called when `at_end()` is true.
    protocol::Output next();

   private:
    OutputLog& log_;
    std::list<uint64_t>::iterator position_;
  };

  static constexpr size_t kChunkBytes = size_t{512} * 1024;
  // A chunk of at least this size is never appended to. Its bytes therefore keep their address
  // until the chunk is dropped, and can be sent without a copy.
  static constexpr size_t kSealedBytes = size_t{128} * 1024;

  void append(protocol::Source source, std::string_view data);
  // Appends all of `buffer` by taking its memory, and replaces it with a buffer of the same size.
  void exchange(protocol::Source source, std::string& buffer);
  // Drops the oldest output until at most `limit` bytes of memory are used, or until it reaches
  // bytes that a reader still needs.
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
  // The buffer of the last full chunk that was dropped. Reusing it avoids new page faults.
  static inline std::string spare_chunk;
  uint64_t end_ = 0;
  size_t memory_ = 0;
};

}  // namespace space::guest

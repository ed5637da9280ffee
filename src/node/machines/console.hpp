#pragma once

#include "base/files.hpp"
#include "base/stream.hpp"

namespace space::node {

// Keeps the latest output of an engine and its guest's kernel, and recognises the kernel's messages
// in it. The output goes through a named pipe, so it takes no disk space, and a later server can
// reopen it.
class Console {
 public:
  explicit Console(const fs::path& pipe);

  // Returns the descriptor for the engine to write to. It is open for reading too, so that the
  // engine gets no SIGPIPE while no server is running.
  int fd() const { return stream_.fd(); }
  // Reads until the guest's kernel says that it has halted.
  Task<> follow();
  // Returns the latest output, without control characters other than newlines.
  std::string tail();
  // Returns true if the output that has been read so far reports a panic of the guest's kernel.
  bool shows_kernel_panic() const;

 private:
  bool shows_halt() const;
  bool contains(std::string_view text) const { return tail_.find(text) != std::string::npos; }
  void read_available();

  Stream stream_;
  std::string tail_;
};

}  // namespace space::node

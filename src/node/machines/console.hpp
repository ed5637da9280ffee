#pragma once

#include "base/files.hpp"
#include "base/stream.hpp"

namespace space::node {

// The last of what an engine and its guest's kernel have printed. It travels through a named pipe,
// so it takes no disk, and a later server can pick it up.
class Console {
 public:
  explicit Console(const fs::path& pipe);

  // For the engine. It is a reader too, so it gets no SIGPIPE while there is no server.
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

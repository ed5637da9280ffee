#pragma once

#include "tar/tar.hpp"

namespace space::tar {

// Turns the changes in a mounted overlayfs into an OCI image layer. Nothing may write to the
// overlay during a call. No symbolic link is followed. Every method blocks.
class OverlayDiff {
 public:
  // The upper folder tells which names have changed. Their content is read from `merged`, the
  // overlay itself, which hides overlayfs's own attributes and resolves renamed folders. It must
  // have no other mounts inside it.
  OverlayDiff(fs::path upper, fs::path merged)
      : upper_(std::move(upper)), merged_(std::move(merged)) {}

  // Returns an opaque record of the changes so far.
  std::string baseline() const;
  // Writes the layer to `fd`. It leaves out whatever is still as it was in `baseline`.
  void write(std::string_view baseline, int fd) const;

 private:
  fs::path upper_;
  fs::path merged_;
};

}  // namespace space::tar

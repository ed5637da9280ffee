#pragma once

#include <span>

#include "base/subprocess.hpp"
#include "tar/tar.hpp"

namespace space::packer {

// Puts files into the guest, with the owner and mode that the build step asked for, if any.
class Placement {
 public:
  Placement(const std::string& owner, std::string mode);

  // Creates `folder` and its missing parents. Only the folders that it creates get the owner.
  void make(const fs::path& folder) const;
  // Extracts the output of `select` from standard input to `destination`. Each entry that is named
  // in `archives`, and is a tar archive itself, is unpacked.
  void place(const fs::path& destination, std::span<const std::string> archives) const;

 private:
  void put(tar::Reader& in, tar::Entry entry, const fs::path& folder,
           const std::string& name) const;
  bool unpack(const fs::path& file, const fs::path& folder) const;

  std::optional<ProcessUser> owner_;
  std::string mode_;
};

}  // namespace space::packer

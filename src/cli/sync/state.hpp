#pragma once

#include <map>

#include "base/files.hpp"
#include "base/json.hpp"

namespace space::cli::sync {

// A file as it was when both ends last agreed on it.
struct SyncedFile {
  std::string version;  // Stands for its type and its content.
  std::string local_stamp;
  std::string remote_stamp;

  bool operator==(const SyncedFile&) const = default;
};
BOOST_DESCRIBE_STRUCT(SyncedFile, (), (version, local_stamp, remote_stamp))

using SyncedFiles = std::map<std::string, SyncedFile>;

// What is remembered about one pair of folders, in the user's state folder. It serves for both
// directions. While this object lasts, no other sync of the pair can begin.
class State {
 public:
  // `remote` names the sandbox and its folder.
  State(const fs::path& local, const std::string& remote);
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State();

  SyncedFiles load() const;
  void save(const SyncedFiles& files) const;
  // An empty folder, which goes with this object.
  fs::path staging() const { return folder_ / "staging"; }

 private:
  fs::path folder_;
  Fd lock_;
};

}  // namespace space::cli::sync

// The files through which a server and the commands on its host find each other.
#pragma once

#include "base/json.hpp"
#include "base/socket.hpp"

namespace space::server {

// How to reach the server of a data folder. Whoever ran `sudo space up` owns the file.
struct Contact {
  int format = 1;
  std::string api_url;
  std::string data_plane_url;
  std::string token;
  std::string e2b_domain = "sbx.localhost";
  std::string trusted_roots;

  // Throws, naming the fix, if it is missing or not ours to read.
  static Contact load(const fs::path& data_dir);
  static std::string saved_token(const fs::path& data_dir);  // Empty if there is none.
  void save(const fs::path& data_dir) const;
};
BOOST_DESCRIBE_STRUCT(Contact, (),
                      (format, api_url, data_plane_url, token, e2b_domain, trusted_roots))

void require_root(std::string_view command);

// For a command that runs guests of its own beside a server. It goes with all that is in it.
class ScratchDir {
 public:
  explicit ScratchDir(std::string_view command);
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Makes the folder if need be, and holds it for this process alone.
class DataDirLock {
 public:
  explicit DataDirLock(const fs::path& data_dir);
  const fs::path& path() const { return path_; }  // Canonical: cgroups are named after it.

 private:
  fs::path path_;
  Fd lock_;
};

// The socket on which a server hears `space down`. Like the contact file, it needs no sudo.
Listener listen_on_control_socket(const fs::path& data_dir);
// Empty if no server is listening.
Task<std::optional<Stream>> connect_to_control_socket(const fs::path& data_dir);

}  // namespace space::server

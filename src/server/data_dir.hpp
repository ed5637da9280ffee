// The files in the data folder through which a server and the CLI commands on the same host find
// each other: the contact file, the lock and the control socket.
#pragma once

#include "base/json.hpp"
#include "base/socket.hpp"

namespace space::server {

// The contents of the contact file, client.json, which tells clients on this host how to reach the
// server. The user who ran `sudo space up` owns the file, so that clients need no sudo.
struct Contact {
  int format = 1;
  std::string api_url;
  std::string data_plane_url;
  std::string token;
  std::string e2b_domain = "sbx.localhost";
  std::string trusted_roots;

  // Throws an error that says what to do if the file is missing, or this user may not read it.
  static Contact load(const fs::path& data_dir);
  // Returns the API key in the contact file, or "" if there is no such file.
  static std::string saved_token(const fs::path& data_dir);
  void save(const fs::path& data_dir) const;
};
BOOST_DESCRIBE_STRUCT(Contact, (),
                      (format, api_url, data_plane_url, token, e2b_domain, trusted_roots))

// Throws, telling the user to run `sudo space <command>`, unless this process runs as root.
void require_root(std::string_view command);

// A temporary data folder under /var/tmp, for commands such as `space doctor` that boot guests
// without disturbing a running server. The destructor deletes the folder and its contents.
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

// Creates the data folder if needed, and locks it so that no other server can use it. The
// constructor throws if another server holds the lock.
class DataDirLock {
 public:
  explicit DataDirLock(const fs::path& data_dir);
  // Returns the folder's canonical path. Cgroup names are derived from the path, so one folder must
  // always have the same spelling.
  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  Fd lock_;
};

// Creates the Unix socket on which a server receives `space down`. The user who ran sudo owns the
// socket, so `space down` needs no sudo.
Listener listen_on_control_socket(const fs::path& data_dir);
// Returns nullopt if no server is listening.
Task<std::optional<Stream>> connect_to_control_socket(const fs::path& data_dir);

}  // namespace space::server

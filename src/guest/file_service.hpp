#pragma once

#include <map>
#include <set>

#include "guest/profile.hpp"
#include "protocol/channel.hpp"

namespace space::guest {

// Serves the calls that read and change files, as the user that the request names. Survey and Sync
// name none, and run as root. A file's content is read and written on the event loop. So are an
// open, a stat and the whole of a small write, on the root file system. All other work can take
// long, and runs on a worker thread.
class FileService {
 public:
  explicit FileService(const Profile& profile) : profile_(profile) {}

  Task<> serve(protocol::Channel& channel, protocol::Stat request);
  Task<> serve(protocol::Channel& channel, protocol::List request);
  Task<> serve(protocol::Channel& channel, protocol::ReadFile request);
  Task<> serve(protocol::Channel& channel, protocol::WriteFile request);
  Task<> serve(protocol::Channel& channel, protocol::MakeFolder request);
  Task<> serve(protocol::Channel& channel, protocol::Remove request);
  Task<> serve(protocol::Channel& channel, protocol::Rename request);
  Task<> serve(protocol::Channel& channel, protocol::MergeIntoParent request);
  Task<> serve(protocol::Channel& channel, protocol::SetOwnership request);
  static Task<> serve(protocol::Channel& channel, protocol::Survey request);
  static Task<> serve(protocol::Channel& channel, protocol::Sync request);

 private:
  // Runs `work` on a worker thread as the user of `place`, and passes it the absolute path.
  Task<> run_as_user(protocol::Channel& channel, const protocol::UserPath& place,
                     std::function<void(const fs::path&)> work) const;
  // Runs `change`, unless a request with this id has succeeded within kRepeatWindow. If one is
  // still in progress, waits for its result first. Returns whether `change` ran.
  Task<bool> run_idempotent(protocol::Channel& channel, std::string request_id, Task<> change);
  Task<> receive_file(protocol::Channel& channel, const protocol::WriteFile& request,
                      const User& user, const fs::path& path);

  const Profile& profile_;
  // When each recent request succeeded, by request id.
  std::map<std::string, Time> completed_;
  std::set<std::string> in_progress_;
  Notifier request_finished_;
  Semaphore append_mutex_{1};
};

}  // namespace space::guest

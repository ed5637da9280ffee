#pragma once

#include "dataplane/processes.hpp"

namespace space::dataplane {

// Bytes in pieces, each valid until the next call. An empty one is the end.
using ByteSource = std::function<Task<std::string_view>()>;
using ByteSink = std::function<Task<>(std::string_view)>;

// A watch that goes on after a checkpoint. It does not keep its sandbox awake.
class FileWatcher {
 public:
  FileWatcher(Guests& guests, GuestConnection connection, protocol::Watch request)
      : guests_(guests), connection_(std::move(connection)), request_(std::move(request)) {}

  // Empty for a heartbeat.
  Task<std::optional<protocol::FileEvent>> next();

 private:
  Guests& guests_;
  GuestConnection connection_;
  protocol::Watch request_;
};

// The files of guests. Data passes through one piece at a time, so size costs no memory here.
class Files {
 public:
  struct ChangeList {
    std::vector<protocol::ChangedFile> files;
    protocol::Tracking tracking;
  };

  Files(Guests& guests, Processes& processes) : guests_(guests), processes_(processes) {}

  Task<protocol::FileEntry> stat(SandboxRef target, protocol::Stat request);
  Task<std::vector<protocol::FileEntry>> list(SandboxRef target, protocol::List request);
  // `sink` is first called once the file is known to be readable, with nothing.
  Task<> read(SandboxRef target, protocol::ReadFile request, ByteSink sink);
  struct Written {
    uint64_t bytes = 0;
    std::string path;
  };
  // If `source` throws, the file stays as it was.
  Task<Written> write(SandboxRef target, protocol::WriteFile request, ByteSource source);

  // MakeFolder, Remove, Rename, MergeIntoParent, SetOwnership, or a Watch with a name.
  template <class Request>
  Task<> change(SandboxRef target, Request request) {
    const GuestConnection connection = co_await guests_.connect(std::move(target));
    co_await tag_path_errors(connection->ask(std::move(request)));
  }

  Task<FileWatcher> watch(SandboxRef target, protocol::Watch request);
  // The watched folder, and what has happened in it.
  Task<std::pair<std::string, std::vector<protocol::FileEvent>>> poll(SandboxRef target,
                                                                      protocol::PollWatch request);
  Task<protocol::Tracking> track_changes(SandboxRef target, protocol::TrackChanges request);
  Task<ChangeList> list_changes(SandboxRef target, protocol::ListChanges request);

  // A folder's contents as a tar archive, through the image's own tar.
  Task<> pack(SandboxRef target, protocol::Place place, ByteSink sink);
  Task<> unpack(SandboxRef target, protocol::Place place, ByteSource source);

 private:
  // Marks a 404 as being about a path, and not about the sandbox.
  template <class T>
  static Task<T> tag_path_errors(Task<T> work) {
    try {
      co_return co_await std::move(work);
    } catch (const Error& error) {
      if (error.system_errno() == ENOENT) throw Error{error}.with("resource", "path");
      throw;
    }
  }

  Task<> unpack_via_staging(const SandboxRef& target, const protocol::Place& staging,
                            ByteSource source);
  Task<> run_tool(const SandboxRef& target, protocol::ProcessSpec spec, ByteSource source,
                  ByteSink sink);

  Guests& guests_;
  Processes& processes_;
};

}  // namespace space::dataplane

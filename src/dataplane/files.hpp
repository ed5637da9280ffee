#pragma once

#include "dataplane/processes.hpp"

namespace space::dataplane {

// Produces a stream of bytes in chunks. A chunk is valid until the next call, and an empty chunk
// marks the end of the stream.
using ByteSource = std::function<Task<std::string_view>()>;
using ByteSink = std::function<Task<>(std::string_view)>;

// Streams the changes in one folder of a guest. The watcher reconnects after the sandbox has been
// frozen, for example for a checkpoint. It does not count as activity, so an idle sandbox can still
// be suspended.
class FileWatcher {
 public:
  FileWatcher(GuestDialer& guests, GuestConnection connection, protocol::Watch request)
      : guests_(guests), connection_(std::move(connection)), request_(std::move(request)) {}

  // Returns the next event, or nullopt for a heartbeat. After a reconnect it returns an event of
  // the kind Change::lost, because changes may have been missed.
  Task<std::optional<protocol::FileEvent>> next();

 private:
  GuestDialer& guests_;
  GuestConnection connection_;
  protocol::Watch request_;
};

// File operations inside guests. Contents are streamed one chunk at a time, so the server's memory
// use does not depend on the size of a file.
class Files {
 public:
  struct ChangeList {
    std::vector<protocol::ChangedFile> files;
    protocol::Tracking tracking;
  };

  Files(GuestDialer& guests, Processes& processes) : guests_(guests), processes_(processes) {}

  Task<protocol::FileEntry> stat(SandboxRef target, protocol::Stat request);
  struct Listing {
    std::vector<protocol::FileEntry> entries;
    uint64_t total = 0;  // Includes the entries on other pages.
  };
  Task<Listing> list(SandboxRef target, protocol::List request);
  // Streams a file into `sink`. Once the guest has opened the file, `on_open` is told how many
  // bytes will follow, if that is known. Throws if the file then turns out to be shorter.
  using OnOpen = std::function<Task<>(std::optional<uint64_t>)>;
  Task<> read(SandboxRef target, protocol::ReadFile request, OnOpen on_open, ByteSink sink);
  struct Written {
    uint64_t bytes = 0;
    std::string path;
  };
  // Streams `source` into a file. If `source` throws, the file keeps its old contents, unless the
  // request has `in_place` set. If `max_bytes` shows that the file is small, it is read first and
  // sent with the request.
  Task<Written> write(SandboxRef target, protocol::WriteFile request, ByteSource source,
                      std::optional<uint64_t> max_bytes = {});

  // Sends a request that the guest only acknowledges: MakeFolder, Remove, Rename, MergeIntoParent,
  // SetOwnership, or a Watch with a name, whose events `poll` fetches later.
  template <class Request>
  Task<> change(SandboxRef target, Request request) {
    const GuestConnection connection = co_await guests_.connect(std::move(target));
    co_await tag_path_errors(connection->ask(std::move(request)));
  }

  Task<FileWatcher> watch(SandboxRef target, protocol::Watch request);
  // Returns the folder of a named watch, and the events that the guest has queued for it.
  Task<std::pair<std::string, std::vector<protocol::FileEvent>>> poll(SandboxRef target,
                                                                      protocol::PollWatch request);
  Task<protocol::Tracking> track_changes(SandboxRef target, protocol::TrackChanges request);
  Task<ChangeList> list_changes(SandboxRef target, protocol::ListChanges request);

  // `pack` and `unpack` transfer a folder's contents as a tar archive, by running the tar program
  // of the guest's image.
  Task<> pack(SandboxRef target, protocol::UserPath place, ByteSink sink);
  Task<> unpack(SandboxRef target, protocol::UserPath place, ByteSource source);

 private:
  // Adds the detail resource=path to an ENOENT error, so that a client can tell an HTTP 404 for a
  // missing file from one for a missing sandbox.
  template <class T>
  static Task<T> tag_path_errors(Task<T> work) {
    try {
      co_return co_await std::move(work);
    } catch (const Error& error) {
      if (error.system_errno() == ENOENT) throw Error{error}.with("resource", "path");
      throw;
    }
  }

  Task<> unpack_via_staging(const SandboxRef& target, const protocol::UserPath& staging,
                            ByteSource source);
  // Runs a program in the guest, with `source` as its stdin and `sink` as its stdout. Either may be
  // empty. Throws, quoting the program's stderr, if the program fails.
  Task<> run_tool(const SandboxRef& target, protocol::ProcessSpec spec, ByteSource source,
                  ByteSink sink);

  GuestDialer& guests_;
  Processes& processes_;
};

}  // namespace space::dataplane

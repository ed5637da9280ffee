#pragma once

#include "dataplane/processes.hpp"

namespace space::dataplane {

// Bytes in pieces, each valid until the next call. An empty one is the end.
using Source = std::function<Task<std::string_view>()>;
using Sink = std::function<Task<>(std::string_view)>;

// A watch that goes on after a checkpoint. It does not keep its sandbox awake.
class Watch {
 public:
  Watch(Guests& guests, Call call, protocol::Watch request)
      : guests_(guests), call_(std::move(call)), request_(std::move(request)) {}

  // Empty for a heartbeat.
  Task<std::optional<protocol::FileEvent>> next();

 private:
  Guests& guests_;
  Call call_;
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

  Task<protocol::FileEntry> stat(Target target, protocol::Stat request);
  Task<std::vector<protocol::FileEntry>> list(Target target, protocol::List request);
  // `sink` is first called once the file is known to be readable, with nothing.
  Task<> read(Target target, protocol::ReadFile request, Sink sink);
  struct Written {
    uint64_t bytes = 0;
    std::string path;
  };
  // If `source` throws, the file stays as it was.
  Task<Written> write(Target target, protocol::WriteFile request, Source source);

  // MakeFolder, Remove, Rename, MergeIntoParent, SetOwnership, or a Watch with a name.
  template <class Request>
  Task<> change(Target target, Request request) {
    const Call call = co_await guests_.call(std::move(target));
    co_await naming_paths(call->ask(std::move(request)));
  }

  Task<Watch> watch(Target target, protocol::Watch request);
  // The watched folder, and what has happened in it.
  Task<std::pair<std::string, std::vector<protocol::FileEvent>>> poll(Target target,
                                                                      protocol::PollWatch request);
  Task<protocol::Tracking> track_changes(Target target, protocol::TrackChanges request);
  Task<ChangeList> list_changes(Target target, protocol::ListChanges request);

  // A folder's contents as a tar archive, through the image's own tar.
  Task<> pack(Target target, protocol::Place place, Sink sink);
  Task<> unpack(Target target, protocol::Place place, Source source);

 private:
  // Marks a 404 as being about a path, and not about the sandbox.
  template <class T>
  static Task<T> naming_paths(Task<T> work) {
    try {
      co_return co_await std::move(work);
    } catch (const Error& error) {
      if (error.system_errno() == ENOENT) throw Error{error}.with("resource", "path");
      throw;
    }
  }

  Task<> unpack_through(const Target& target, const protocol::Place& draft, Source source);
  Task<> run_tool(const Target& target, protocol::ProcessSpec spec, Source source, Sink sink);

  Guests& guests_;
  Processes& processes_;
};

}  // namespace space::dataplane

// Transfers folders as tar archives by running the tar program of the guest's image. That program
// handles every variant of the format and runs as the right user, and the server never has to parse
// an untrusted archive.
#include <csignal>

#include "dataplane/files.hpp"

namespace space::dataplane {
namespace {

// Copies `source` to the tool's stdin and then waits forever, so that the race with
// `read_tool_output` ends only when the tool exits or `source` fails.
Task<> feed_stdin(Processes& processes, const SandboxRef& target, const std::string& id,
                  const ByteSource& source) {
  if (source) {
    StdinWriter input = co_await processes.open_input(target, id);
    for (bool more = true; more;) {
      const std::string_view piece = co_await source();
      more = !piece.empty();
      Task<> sent = more ? input.write(piece) : input.end();
      try {
        co_await std::move(sent);
      } catch (const Error& error) {
        if (error.system_errno() != EBADF) throw;
        more = false;  // tar has exited. Its exit code and stderr will explain why.
      }
    }
  }
  co_await sleep_forever();
}

Task<> read_tool_output(ProcessAttachment& tool, const ByteSink& sink, const std::string& job) {
  constexpr size_t kMaxStderrBytes = 2048;
  std::string error_output;
  for (;;) {
    const ProcessAttachment::Event event = co_await tool.next();
    if (const auto* output = std::get_if<protocol::Output>(&event)) {
      if (output->source == protocol::Source::err) {
        error_output += output->data.substr(0, kMaxStderrBytes - error_output.size());
      } else if (sink) {
        co_await sink(output->data);
      }
    } else if (const auto* exited = std::get_if<protocol::Exited>(&event)) {
      // When GNU's tar creates an archive, exit code 1 only means that a file changed while it was
      // read. BusyBox's also exits with 1 if it has left a file out, and says so.
      const bool is_partial = error_output.find("can't ") != std::string::npos;
      const int acceptable = sink && !is_partial ? 1 : 0;
      if (exited->cause == protocol::Cause::exit && exited->exit_code <= acceptable) co_return;
      throw Error(Code::failed_precondition, job, ": ", trim(error_output));
    }
  }
}

}  // namespace

Task<> Files::run_tool(const SandboxRef& target, protocol::ProcessSpec spec, ByteSource source,
                       ByteSink sink) {
  // This id is not a valid session id, so `Processes::list` hides the process from clients.
  const std::string id = "tool_" + new_uuid();
  const std::string job = cat(spec.argv.at(0), " failed in ", spec.cwd);
  // BusyBox's tar would pack a folder that it may not enter as an empty archive.
  spec.checks_cwd_access = true;
  protocol::Attach request{id, std::move(spec)};
  ProcessAttachment tool = co_await processes_.attach(target, std::move(request));
  co_await on_failure(
      race(read_tool_output(tool, sink, job), feed_stdin(processes_, target, id, source)),
      processes_.signal(target, id, SIGKILL));
}

Task<> Files::pack(SandboxRef target, protocol::UserPath place, ByteSink sink) {
  const protocol::Stat wanted{place};
  const protocol::FileEntry entry = co_await stat(target, wanted);
  protocol::ProcessSpec spec{
      .argv = {"tar", "-cf", "-", "."}, .cwd = entry.path, .user = place.user};
  co_await run_tool(target, std::move(spec), {}, std::move(sink));
}

// Extracts into a staging folder inside the destination and then merges it into place, so that a
// truncated archive changes no existing file.
Task<> Files::unpack(SandboxRef target, protocol::UserPath place, ByteSource source) {
  const protocol::UserPath staging{place.user,
                                   fs::path{place.path} / (".space-upload-" + new_uuid())};
  co_await change(target, protocol::MakeFolder{staging});
  const protocol::Stat wanted{staging};
  const protocol::FileEntry made = co_await stat(target, wanted);
  // Removes the staging folder as root, because the archive may contain folders that the requesting
  // user has no permission to empty.
  const protocol::Remove removal{{"root", made.path}, true};
  co_await finally(unpack_via_staging(target, staging, std::move(source)), change(target, removal));
}

Task<> Files::unpack_via_staging(const SandboxRef& target, const protocol::UserPath& staging,
                                 ByteSource source) {
  protocol::ProcessSpec spec{.argv = {"tar", "--no-same-owner", "-xf", "-"},
                             .cwd = staging.path,
                             .user = staging.user,
                             .open_input = true};
  co_await run_tool(target, spec, std::move(source), {});
  try {
    co_return co_await change(target, protocol::MergeIntoParent{staging});
  } catch (const Error& error) {
    if (error.system_errno() != ENOSYS) throw;
  }
  // The guest agent of SPACE 0.1, which still runs in old snapshots, does not implement
  // MergeIntoParent. Hard-link the files into the parent folder instead.
  spec.argv = {"cp", "-RPlf", ".", ".."};
  spec.open_input = false;
  co_await run_tool(target, spec, {}, {});
}

}  // namespace space::dataplane

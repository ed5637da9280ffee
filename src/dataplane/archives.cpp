// Folders as tar. The image's own tar knows every corner of the format, runs as the right user, and
// keeps an archive's contents out of the server.
#include <csignal>

#include "dataplane/files.hpp"

namespace space::dataplane {
namespace {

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
        more = false;  // tar has ended, and will say why.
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
      // When packing, 1 only means that a file changed while it was read.
      const int acceptable = sink ? 1 : 0;
      if (exited->cause == protocol::Cause::exit && exited->exit_code <= acceptable) co_return;
      throw Error(Code::failed_precondition, job, ": ", trim(error_output));
    }
  }
}

}  // namespace

Task<> Files::run_tool(const SandboxRef& target, protocol::ProcessSpec spec, ByteSource source,
                       ByteSink sink) {
  // Not a session's id, so it is not in the list of processes.
  const std::string id = "tool_" + new_uuid();
  const std::string job = cat(spec.argv.at(0), " failed in ", spec.cwd);
  protocol::Attach request{id, std::move(spec)};
  ProcessAttachment tool = co_await processes_.attach(target, std::move(request));
  co_await on_failure(
      race(read_tool_output(tool, sink, job), feed_stdin(processes_, target, id, source)),
      processes_.signal(target, id, SIGKILL));
}

Task<> Files::pack(SandboxRef target, protocol::Place place, ByteSink sink) {
  const protocol::Stat wanted{place};
  const protocol::FileEntry entry = co_await stat(target, wanted);
  protocol::ProcessSpec spec{
      .argv = {"tar", "-cf", "-", "."}, .cwd = entry.path, .user = place.user};
  co_await run_tool(target, std::move(spec), {}, std::move(sink));
}

// Through a draft inside the folder, so that an archive that is cut short changes nothing.
Task<> Files::unpack(SandboxRef target, protocol::Place place, ByteSource source) {
  const protocol::Place staging{place.user, fs::path{place.path} / (".space-upload-" + new_uuid())};
  co_await change(target, protocol::MakeFolder{staging});
  const protocol::Stat wanted{staging};
  const protocol::FileEntry made = co_await stat(target, wanted);
  // As root, since the archive may hold folders that its user cannot empty.
  const protocol::Remove removal{{"root", made.path}, true};
  co_await finally(unpack_via_staging(target, staging, std::move(source)), change(target, removal));
}

Task<> Files::unpack_via_staging(const SandboxRef& target, const protocol::Place& staging,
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
  // The agent of SPACE 0.1, which lives on in snapshots, lacks that call.
  spec.argv = {"cp", "-RPlf", ".", ".."};
  spec.open_input = false;
  co_await run_tool(target, spec, {}, {});
}

}  // namespace space::dataplane

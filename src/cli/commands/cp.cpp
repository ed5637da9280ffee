// `space cp`. As with cp, if the target is a folder then the source is copied into it.
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/defer.hpp"
#include "base/subprocess.hpp"
#include "cli/client/remote_path.hpp"
#include "cli/commands/client_flags.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/console.hpp"

namespace space::cli {
namespace {

// Exactly one of `from` and `to` has the form SANDBOX:PATH.
struct CopyOptions {
  std::string from;
  std::string to;
  std::string user;
};

// Shows how much has been copied, on standard error if that is a terminal.
class Progress {
 public:
  Progress(std::string name, std::optional<uint64_t> total)
      : name_(std::move(name)), total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { show("\n"); }

  void add(size_t bytes) {
    done_ += bytes;
    if (now() - shown_at_ > 100ms) show("");
  }

 private:
  static std::string in_mib(uint64_t bytes) {
    return cat(bytes / kMiB, '.', bytes % kMiB * 10 / kMiB, " MiB");
  }

  void show(std::string_view ending) {
    if (::isatty(STDERR_FILENO) == 0) return;
    shown_at_ = now();
    const std::string share =
        total_ > 0 ? cat(" of ", in_mib(*total_), " (", done_ * 100 / *total_, "%)") : "";
    const std::string line = cat('\r', name_, ": ", in_mib(done_), share, ending);
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
  }

  std::string name_;
  std::optional<uint64_t> total_;
  uint64_t done_ = 0;
  Time shown_at_;
};

// Runs this machine's `tar` on a folder, with the archive flowing through a pipe.
class Tar {
 public:
  enum class Job : uint8_t { pack, unpack };

  Tar(Job job, const fs::path& folder) {
    Pipe pipe = make_pipe();
    SpawnOptions launch{.argv = {"tar", "-cf", "-", "."},
                        .cwd = folder,
                        .fds = {-1, pipe.write.get(), STDERR_FILENO}};
    if (job == Job::unpack) {
      launch.argv = {"tar", "--no-same-owner", "--no-same-permissions", "-xf", "-"};
      launch.fds = {pipe.read.get(), -1, STDERR_FILENO};
    }
    pid_ = spawn(launch);
    if (job == Job::pack) output.emplace(std::move(pipe.read));
    if (job == Job::unpack) input = std::move(pipe.write);
  }
  Tar(const Tar&) = delete;
  Tar& operator=(const Tar&) = delete;
  ~Tar() { wait(); }

  void finish() {
    if (wait() != 0) throw Error(Code::failed_precondition, "tar failed on this machine");
  }

  Fd input;
  std::optional<Stream> output;

 private:
  int wait() {
    input = Fd{};
    output.reset();
    int status = 0;
    if (pid_ != 0) ::waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }

  pid_t pid_ = 0;
};

Task<std::string_view> next_piece(ReadBuffer& buffer, Stream& from, Progress& progress, Tar* tar) {
  buffer.consume(buffer.data().size());
  // At the end of the stream, check tar's exit status, so that a truncated archive is not uploaded
  // as a complete one.
  if (!co_await buffer.fill(from) && tar != nullptr) tar->finish();
  progress.add(buffer.data().size());
  co_return buffer.data();
}

Task<> upload(ApiClient& api, fs::path from, RemotePath to) {
  struct stat info{};
  if (from == "-") from = "/dev/stdin";
  check(::stat(from.c_str(), &info), "read ", from);
  // "folder/." has the file name ".", so copying it copies the folder's contents.
  const fs::path name =
      from.filename() == ".." ? "." : (from.has_filename() ? from : from.parent_path()).filename();
  const bool must_be_folder = to.path.ends_with('/');
  bool into_folder = must_be_folder;
  try {
    const json::value found = co_await to.stat(api);
    into_folder = text_at(found.at("entry"), "file_type") == "directory";
  } catch (const Error& error) {
    if (error.code() != Code::not_found) throw;
  }
  if (must_be_folder && !into_folder)
    throw Error(Code::invalid_argument, to.path, " is not a folder");
  if (into_folder) to.path = fs::path{to.path} / name;

  ReadBuffer buffer;
  if (S_ISDIR(info.st_mode)) {
    Progress progress{name, std::nullopt};
    Tar tar{Tar::Job::pack, fs::absolute(from)};
    co_return co_await api.upload(to.route("archive"),
                                  [&] { return next_piece(buffer, *tar.output, progress, &tar); });
  }
  Stream file{open_file(from, O_RDONLY)};
  Progress progress{name, info.st_size};
  const std::string mode = S_ISREG(info.st_mode)
                               ? cat(info.st_mode >> 6 & 7, info.st_mode >> 3 & 7, info.st_mode & 7)
                               : "644";
  co_await api.upload(cat(to.route("content"), "&parents=true&mode=", mode),
                      [&] { return next_piece(buffer, file, progress, nullptr); });
}

Task<> receive(ApiClient& api, std::string route, int into, Progress& progress) {
  ApiClient::Request request{"GET", std::move(route)};
  const auto client = co_await api.open(std::move(request));
  for (;;) {
    const std::string_view piece = co_await client->reader().read_some();
    if (piece.empty()) break;
    write_all(into, piece);
    progress.add(piece.size());
  }
}

// A download that has broken off cannot say why, so a dry run asks the server for the cause.
Task<> receive_folder(ApiClient& api, const RemotePath& from, int into, Progress& progress) {
  std::optional<Error> failure;
  try {
    co_return co_await receive(api, from.route("archive"), into, progress);
  } catch (const Error& error) {
    if (error.code() != Code::unavailable) throw;
    failure = error;
  }
  co_await receive(api, from.route("archive") + "&dry_run=true", into, progress);
  throw Error{*failure};
}

// Downloads to a temporary name and then renames, so that the target is either complete or
// untouched. An archive from the guest is thus unpacked into a new folder, where its symlinks
// cannot interact with existing files.
Task<> download(ApiClient& api, RemotePath from, fs::path to) {
  const json::value found = co_await from.stat(api);
  const json::value& entry = found.at("entry");
  const std::string type = text_at(entry, "file_type");
  // The local name comes from what the user typed and not from the guest, which could name any
  // path.
  const fs::path typed =
      (fs::path{"/"} / from.path / "").lexically_normal().parent_path().filename();
  if (fs::is_directory(to)) to /= typed.empty() || typed == "~" ? "home" : typed;
  // If the target is a device, a pipe or our own output, write into it instead of replacing it.
  const bool is_output = to == "-" || to == "/dev/stdout";
  if (is_output || to.native().starts_with("/dev/fd/") || to == "/dev/stderr" || fs::is_other(to)) {
    const Fd sink = is_output ? Fd{} : open_file(to, O_WRONLY | O_APPEND);
    Progress progress{typed, std::nullopt};
    const int into = sink ? sink.get() : STDOUT_FILENO;
    if (type == "directory") co_return co_await receive_folder(api, from, into, progress);
    co_return co_await receive(api, from.route("content"), into, progress);
  }
  // If the target is a symlink, replace the file that it points to and keep the link.
  if (fs::exists(to)) to = fs::canonical(to);
  if (type == "directory" && fs::exists(fs::symlink_status(to))) {
    throw Error(Code::conflict, to, " exists already: remove it, or copy to another name");
  }
  const fs::path temporary =
      fs::absolute(to).parent_path() / (".space-download-" + to_hex(random_bytes(4)));
  const Defer remove_temporary{[&] {
    std::error_code ignored;
    fs::remove_all(temporary, ignored);
  }};
  if (type == "directory") {
    check(::mkdir(temporary.c_str(), 0700), "write ", to);
    Progress progress{to.filename(), std::nullopt};
    Tar tar{Tar::Job::unpack, temporary};
    co_await receive_folder(api, from, tar.input.get(), progress);
    tar.finish();
  } else {
    const mode_t mode = type == "file" ? entry.at("mode").to_number<mode_t>() & 0777 : 0644;
    const Fd file{check(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode),
                        "write ", to)};
    Progress progress{to.filename(),
                      type == "file" ? std::optional{entry.at("size_bytes").to_number<uint64_t>()}
                                     : std::nullopt};
    co_await receive(api, from.route("content"), file.get(), progress);
  }
  check(::rename(temporary.c_str(), to.c_str()), "write ", to);
}

Task<int> copy_files(ClientOptions client, CopyOptions options, Format /*format*/) {
  const bool downloads = RemotePath::is_remote(options.from);
  if (downloads == RemotePath::is_remote(options.to))
    throw Error(Code::invalid_argument, "exactly one of the two paths must be SANDBOX:PATH");
  ApiClient api{client};
  const RemotePath remote = co_await RemotePath::find(api, downloads ? options.from : options.to,
                                                      std::move(options.user));
  Signals signals{SIGINT, SIGTERM, SIGHUP};
  co_await interruptible(
      signals, downloads ? download(api, remote, options.to) : upload(api, options.from, remote));
  co_return 0;
}

}  // namespace

void add_cp_command(CommandTree& tree) {
  const ClientCommands<CopyOptions> commands{tree};
  CopyOptions& options = commands.options();

  CLI::App& command = commands.add("cp", "Copy a file or folder to or from a sandbox", copy_files);
  command.add_option("from", options.from, "PATH or SANDBOX:PATH")->required();
  command.add_option("to", options.to, "SANDBOX:PATH or PATH")->required();
  setting(command, "--user", options.user, "Whose access to use in the sandbox");

  tree.add_examples(R"(
space cp ./project dev:
space cp dev:report.pdf .
)");
}

}  // namespace space::cli

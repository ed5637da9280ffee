#include "node/changes/git_diff.hpp"

#include <sys/stat.h>

#include "base/sparse.hpp"
#include "node/storage/host_tool.hpp"

namespace space::node {
namespace {

// Reads the stream from descriptor 3, and writes the patch to descriptor 4. Comparing lines takes
// memory for each line, so a large file is treated as binary, and git gets at most 2 GiB.
constexpr const char* kDiffScript = R"sh(set -e
ulimit -v 2097152
git init --quiet --bare --template=
git -c core.compression=1 -c fastimport.unpackLimit=0 fast-import --quiet --depth=0 <&3
git -c core.bigFileThreshold=8m diff-tree -r --patch --binary --no-renames before after >&4)sh";

// Quotes a path as C does, in which form fast-import takes any bytes.
std::string c_quoted(std::string_view path) {
  std::string quoted = "\"";
  for (const char c : path) {
    if (c == '"' || c == '\\' || c == '\n') quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return quoted + '"';
}

const char* git_mode(uint32_t mode) {
  if (S_ISLNK(mode)) return "120000";
  return (mode & S_IXUSR) != 0 ? "100755" : "100644";
}

std::string commit_command(std::string_view branch, std::string_view tree) {
  return cat("commit refs/heads/", branch, "\ncommitter space <> 0 +0000\ndata 0\n", tree, '\n');
}

template <class... Parts>
Error over_patch_limit(const Parts&... what) {
  return Error(Code::too_large, what...,
               " MiB: name a smaller folder, or list large files in a .gitignore");
}

}  // namespace

GitDiff::GitDiff(const fs::path& scratch)
    : input_(open_file(scratch, O_TMPFILE | O_RDWR)),
      output_(open_file(scratch, O_TMPFILE | O_RDWR)) {}

Task<> GitDiff::add(Side side, std::string path, uint32_t mode, std::string content) {
  content_bytes_ += std::ssize(content);
  if (content_bytes_ > kMaxContentBytes)
    throw over_patch_limit("the old and new versions of the changed files have more than ",
                           kMaxContentBytes / kMiB);
  const int64_t mark = ++blobs_;
  trees_.at(static_cast<size_t>(side)) +=
      cat("M ", git_mode(mode), " :", mark, ' ', c_quoted(path), '\n');
  co_await offload([&] {
    write_all(input_.get(), cat("blob\nmark :", mark, "\ndata ", content.size(), '\n'));
    write_all(input_.get(), content);
  });
}

Task<std::string> GitDiff::finish() {
  if (blobs_ == 0) co_return "";
  if (!find_executable("git", {}))
    throw Error(Code::failed_precondition, "a patch needs git on the sandbox's host: install git");
  co_await offload([&] {
    write_all(input_.get(),
              commit_command("before", trees_[0]) + commit_command("after", trees_[1]));
    check(::lseek(input_.get(), 0, SEEK_SET), "rewind git's input");
  });
  HostTool tool{.argv = {"sh", "-c", kDiffScript},
                .env = {cat("PATH=", kStandardPath), "GIT_DIR=/tmp/git", "GIT_CONFIG_NOSYSTEM=1",
                        "GIT_ATTR_NOSYSTEM=1"},
                .user = ProcessUser{kNobody, kNobody},
                .extra_fds = {input_.get(), output_.get()},
                .private_tmp_bytes = 2 * kMaxContentBytes};
  co_await with_deadline(1min, "writing the patch", run(std::move(tool)));
  co_return co_await offload([&] {
    if (std::cmp_greater(size_of(output_), kMaxPatchBytes))
      throw over_patch_limit("the patch would have more than ", kMaxPatchBytes / kMiB);
    return read_file(path_of(output_));
  });
}

}  // namespace space::node

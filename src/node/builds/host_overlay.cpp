#include "node/builds/host_overlay.hpp"

#include <sys/stat.h>

#include <array>
#include <future>

#include "base/error.hpp"
#include "base/subprocess.hpp"
#include "runtime/host/mounts.hpp"
#include "tar/overlay_diff.hpp"

namespace space::node {

namespace {

tar::OverlayDiff confined_overlay() { return {"/disk/upper", "/root"}; }

void read_to_end_of_pipe(const Fd& pipe) {
  std::array<char, 4 * kKiB> buffer{};
  while (check(::read(pipe.get(), buffer.data(), buffer.size()), "read a layer") > 0) continue;
}

}  // namespace

HostOverlay::HostOverlay(pid_t engine, fs::path base)
    : mounts_(runtime::open_mounts_of(engine)), base_(std::move(base)) {}

// The diff follows no link, and no guest is left to swap one in. The changed root is a second line
// of defence: below it there is nothing of the host's but the engine's programs.
void HostOverlay::confine(const std::function<void()>& work) const {
  runtime::in_mounts(mounts_, [&] {
    check(::chdir(base_.c_str()), "enter a guest's layers");
    check(::chroot("."), "confine a thread to a guest's layers");
    work();
  });
}

void HostOverlay::add_program(const std::string& path, std::string_view bytes) const {
  confine([&] {
    const Fd file = open_file("/root" + path, O_WRONLY | O_CREAT | O_EXCL);
    check(::fchmod(file.get(), 0755), "set the mode of ", path);
    write_all(file.get(), bytes);
  });
}

std::string HostOverlay::baseline() const {
  std::string stamps;
  confine([&] { stamps = confined_overlay().baseline(); });
  return stamps;
}

// A pipe lets the reader refuse a layer that is too large before it has taken up any room.
void HostOverlay::read_layer(std::string_view baseline,
                             const std::function<void(const Fd&)>& read) {
  Pipe pipe = make_pipe();
  ::fcntl(pipe.read.get(), F_SETPIPE_SZ, static_cast<int>(kMiB));
  std::future<void> writer = std::async(std::launch::async, [&] {
    const Fd output = std::move(pipe.write);
    confine([&] {
      // This leaves the thread as the namespace's last user. The kernel then does the slow
      // unmounting at the very end of the thread's exit, which nobody waits for.
      mounts_ = Fd{};
      confined_overlay().write(baseline, output.get());
    });
  });
  // If `read` throws, this end is closed first, which stops the writer that `writer` waits for.
  const Fd input = std::move(pipe.read);
  read(input);
  read_to_end_of_pipe(input);
  writer.get();
}

}  // namespace space::node

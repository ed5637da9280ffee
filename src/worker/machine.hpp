#pragma once

#include <set>

#include "base/socket.hpp"
#include "runtime/runtime.hpp"
#include "worker/console.hpp"
#include "worker/guest_call.hpp"
#include "worker/images.hpp"
#include "worker/snapshot.hpp"

namespace space::worker {

// Where a sandbox lives on this node. Both are named after it, so they can be found after a crash.
struct Site {
  fs::path folder;
  runtime::Cgroup cgroup;

  fs::path disk() const { return folder / "disk.ext4"; }
  fs::path console() const { return folder / "console"; }
  fs::path record() const { return folder / "machine.json"; }  // Exists once the guest is up.
};

struct BootRequest {
  SandboxId id;
  Size size;
  Image image;
  Environment env;
  std::optional<Snapshot> snapshot;  // To go on from. It must be of this size and image.
  uint64_t output_bytes_per_process = 0;
};

struct Stats {
  runtime::Usage usage;    // Of the engine and its guest together.
  int64_t sent_bytes = 0;  // By the guest, over its link.
  int64_t received_bytes = 0;
};

// How the post-mortem of a guest that has crashed begins.
constexpr std::string_view kPanicked = "the guest's kernel panicked";

// An engine with a guest in it. Dropping this lets go of the machine and leaves it running.
class Machine {
 public:
  Machine(Site site, runtime::Link link, Console console, pid_t pid, std::string secret)
      : site_(std::move(site)),
        link_(std::move(link)),
        console_(std::move(console)),
        process_(pid),
        secret_(std::move(secret)) {}

  // Starts an engine on the site's disk. Blocks. Follow it with `greet`.
  static std::shared_ptr<Machine> launch(const Site& site, runtime::Runtime& runtime,
                                         const BootRequest& request,
                                         const runtime::Throttle& throttle);
  // Waits for the guest to come up and gives it its identity. From then on it can be adopted.
  Task<> greet(runtime::Runtime& runtime, const BootRequest& request, Duration limit);
  // The machine that an earlier server left at `site`, if it still runs. Blocks.
  static std::shared_ptr<Machine> adopt(const Site& site);

  // The Hello is queued, and goes out with the request.
  Task<std::unique_ptr<GuestCall>> call(Duration silence_limit);
  void end_calls() { line_->cut(); }
  bool is_unreachable() const { return line_->unreachable; }
  Stats stats() const;  // Blocks.

  // The machine must be paused. `previous` is the last snapshot that it was saved to or restored
  // from; with it, the engine writes only what has changed.
  Task<> save(runtime::Runtime& runtime, Snapshot into, std::optional<Snapshot> previous);

  pid_t pid() const { return process_.pid(); }
  bool has_ended() const { return process_.has_ended(); }
  // Follows the console until the engine ends, then ends the open calls.
  Task<> run();
  // Waits for an engine that has been killed, so that it leaves no zombie.
  Task<> collect();
  // How the engine ended, and its last words.
  std::string post_mortem();

 private:
  Task<> meet_booted(const BootRequest& request);
  Task<> meet_restored(runtime::Runtime& runtime, const BootRequest& request);
  Task<> hand_over_identity(protocol::Channel& channel, const BootRequest& request);
  std::string console_note();

  Site site_;
  runtime::Link link_;
  Console console_;
  runtime::EngineProcess process_;
  std::string secret_;
  std::optional<Listener> greeter_;
  std::shared_ptr<GuestLine> line_ = std::make_shared<GuestLine>();
  bool halted_ = false;
  std::string ending_;
};

}  // namespace space::worker

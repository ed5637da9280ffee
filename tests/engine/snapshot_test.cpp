// Pause, snapshots and restore on a real Firecracker, through the worker. Needs root and KVM.
#include <sys/stat.h>

#include <csignal>

#include "../unit/support.hpp"
#include "worker/engines.hpp"

namespace space::worker {
namespace {

fs::path setting(const char* variable, const char* fallback) {
  const char* value = std::getenv(variable);
  return value == nullptr ? fallback : value;
}

int64_t bytes_on_disk(const fs::path& file) {
  struct stat info{};
  check(::stat(file.c_str(), &info), "stat ", file);
  return info.st_blocks * 512;
}

struct Node {
  Node(const Executor& executor, const fs::path& folder)
      : settings{.data_dir = folder,
                 .system_dir = setting("SPACE_SYSTEM_DIR", "/var/cache/space"),
                 .boot_limit = 300s},
        worker(executor, settings),
        engines(worker, settings, {.firecracker = setting("SPACE_FIRECRACKER", "")},
                read_file(fs::read_symlink("/proc/self/exe").parent_path() / "space-guest")),
        firecracker(*engines.all().front()) {}

  Task<SandboxId> create(std::optional<Snapshot> snapshot = {}) {
    BootRequest request{.id = SandboxId::generate(), .snapshot = std::move(snapshot)};
    request.image = co_await worker.find_image(TemplateRef::parse("seed"));
    co_await worker.create(firecracker, request);
    co_return request.id;
  }

  Task<std::string> shell(SandboxId id, std::string script) {
    const auto guest = co_await worker.call(id);
    const protocol::Attach request{new_uuid(),
                                   protocol::ProcessSpec{{"sh", "-c", std::move(script)}}};
    co_await guest->send(request);
    std::string output;
    for (;;) {
      const protocol::Frame frame = co_await guest->receive();
      if (frame.is<protocol::Exited>()) co_return output;
      if (frame.is<protocol::Failure>()) throw frame.unexpected();
      if (frame.is<protocol::Output>()) output += frame.as<protocol::Output>().data;
    }
  }

  Task<> clean_up() {
    for (const SandboxId& id : worker.residents()) co_await worker.destroy(id);
    co_await worker.detach();
  }

  Settings settings;
  Worker worker;
  Engines engines;
  runtime::Runtime& firecracker;
};

void with_node(Task<> (*test)(Node&, const TempFolder&)) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  ::setenv("TMPDIR", "/var/tmp", 1);
  const TempFolder folder;
  run([&]() -> Task<> {
    Node node{co_await boost::asio::this_coro::executor, folder.path()};
    co_await finally(test(node, folder), node.clean_up());
  });
}

// A counter that lives only in the memory of a background process.
constexpr const char* kStartCounter =
    "mkfifo ask answer; (n=0; while read _ < ask; do n=$((n+1)); echo $n > answer; done) "
    ">/dev/null 2>&1 &";
constexpr const char* kCount = "echo > ask; cat answer";

Task<> pause_and_resume(Node& node, const TempFolder& /*folder*/) {
  const SandboxId id = co_await node.create();
  co_await node.worker.pause(node.firecracker, id);
  std::optional<std::string> answer;
  co_await finishes_within(2s, store_result(node.shell(id, "echo awake"), answer));
  EXPECT_EQ(answer, std::nullopt);
  co_await node.worker.resume(node.firecracker, id);
  EXPECT_EQ(co_await node.shell(id, "echo awake"), "awake\n");
}

Task<> save(Node& node, const SandboxId& id, const Snapshot& into,
            std::optional<Snapshot> previous = {}) {
  co_await node.worker.pause(node.firecracker, id);
  co_await node.worker.save(node.firecracker, id, into, std::move(previous));
  co_await node.worker.resume(node.firecracker, id);
}

Task<> snapshots(Node& node, const TempFolder& folder) {
  const Snapshot full{folder / "full"};
  const Snapshot diff{folder / "diff"};
  const SandboxId original = co_await node.create();
  co_await node.shell(original, kStartCounter);
  EXPECT_EQ(co_await node.shell(original, cat(kCount, "; echo first > file; sync")), "1\n");
  co_await save(node, original, full);
  EXPECT_EQ(co_await node.shell(original, cat(kCount, "; echo second > file")), "2\n");
  co_await save(node, original, diff, full);
  EXPECT_GT(bytes_on_disk(diff.changes()), 0);
  EXPECT_LT(bytes_on_disk(diff.changes()), bytes_on_disk(full.files().memory) / 8);
  co_await node.worker.destroy(original);

  const SandboxId early = co_await node.create(full);
  EXPECT_EQ(co_await node.shell(early, cat(kCount, "; cat file")), "2\nfirst\n");
  co_await node.worker.destroy(early);

  // Twins share the memory file, and neither sees what the other writes.
  const auto written = fs::last_write_time(diff.files().memory);
  const SandboxId one = co_await node.create(diff);
  EXPECT_EQ(co_await node.shell(one, cat(kCount, "; cat file; echo third > file; sync")),
            "3\nsecond\n");
  const SandboxId two = co_await node.create(diff);
  EXPECT_EQ(co_await node.shell(two, cat(kCount, "; cat file")), "3\nsecond\n");
  EXPECT_EQ(co_await node.shell(one, kCount), "4\n");
  EXPECT_TRUE(fs::last_write_time(diff.files().memory) == written);
  for (const char* identity : {"hostname", "head -c 16 /dev/urandom"}) {
    const std::string first = co_await node.shell(one, identity);
    EXPECT_NE(co_await node.shell(two, identity), first);
  }

  write_file(full.files().state, "damaged");
  const size_t residents = node.worker.residents().size();
  std::string refusal;
  try {
    co_await node.create(full);
  } catch (const Error& error) {
    refusal = error.what();
  }
  EXPECT_THAT(to_lower(refusal), testing::HasSubstr("snapshot"));
  EXPECT_EQ(node.worker.residents().size(), residents);
}

TEST(Firecracker, APausedGuestRunsNothingUntilItIsResumed) { with_node(pause_and_resume); }
TEST(Firecracker, FullAndDiffSnapshotsRestoreCopyOnWrite) { with_node(snapshots); }

}  // namespace
}  // namespace space::worker

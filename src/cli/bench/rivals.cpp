#include <sys/mount.h>

#include <memory>
#include <vector>

#include "base/subprocess.hpp"
#include "cli/bench/contender.hpp"
#include "node/machines/guest_command.hpp"
#include "node/storage/bases.hpp"

namespace space::cli {

namespace {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// gVisor's runsc alone, in its fastest set-up: the image is already mounted, and the sandbox has no
// disk, network or cgroup.
class BareRunsc final : public Contender {
 public:
  BareRunsc(const fs::path& program, const fs::path& root, fs::path home)
      : Contender("bare runsc"),
        home_(std::move(home)),
        runsc_{program, cat("--root=", home_ / "state"), "--network=none", "--ignore-cgroups",
               "--overlay2=none"} {
    make_folder(home_);
    const json::object process{{"args", json::array{"sleep", "3600"}},
                               {"cwd", "/"},
                               {"env", json::array{cat("PATH=", kStandardPath)}},
                               {"user", json::object{{"uid", 0}, {"gid", 0}}}};
    write_file(
        home_ / "config.json",
        to_text(json::object{{"ociVersion", "1.0.2"},
                             {"root", json::object{{"path", root.native()}, {"readonly", true}}},
                             {"process", process}}));
  }
  // runsc leaves a network namespace, which all its sandboxes share, mounted at this path.
  ~BareRunsc() override { ::umount2((home_ / "state/null-netns").c_str(), MNT_DETACH); }

  Task<> create_and_run() override {
    const std::string name = names_.emplace_back(new_uuid());
    const Words start{"run", "--detach", cat("--bundle=", home_), name};
    co_await call(start);
    co_await run_in(name);
  }

  Task<> run() override { return run_in(names_.back()); }

  Task<> remove_all() override {
    while (!names_.empty()) {
      const Words remove{"delete", "--force", names_.back()};
      co_await call(remove);
      names_.pop_back();
    }
  }

 private:
  Task<> call(const Words& arguments) { return execute(runsc_ + arguments, home_ / "log"); }
  Task<> run_in(const std::string& name) { return call(Words{"exec", name} + kBenchCommand); }

  fs::path home_;
  Words runsc_;
  Words names_;
};

class BareVm final : public Contender {
 public:
  BareVm(node::NodeCore& core, runtime::Runtime& runtime)
      : Contender("restore alone"), core_(core), runtime_(runtime), bases_(core) {}

  Task<> open() override { return bases_.prepare(runtime_, {.image = image_}); }

  Task<> create_and_run() override {
    node::BootRequest request{.id = ids_.emplace_back(SandboxId::generate()), .image = image_};
    co_await bases_.create(runtime_, request);
    co_await run_in(request.id);
  }

  Task<> run() override { return run_in(ids_.back()); }

  Task<> remove_all() override {
    while (!ids_.empty()) {
      co_await core_.table.destroy(ids_.back());
      ids_.pop_back();
    }
  }

 private:
  Task<> run_in(SandboxId id) {
    protocol::ProcessSpec spec{.argv = kBenchCommand};
    const protocol::Exited exited = co_await node::run_in_guest(core_.table, id, std::move(spec));
    if (exited.exit_code != 0)
      throw Error(Code::internal, "the command exited with ", exited.exit_code);
  }

  node::NodeCore& core_;
  runtime::Runtime& runtime_;
  node::Bases bases_;
  node::Image image_ = node::seed_image(core_.settings.system_dir);
  std::vector<SandboxId> ids_;
};

// `podman run`, with a private container store and no network.
class Podman final : public Contender {
 public:
  Podman(const fs::path& program, const fs::path& root, fs::path home)
      : Contender("podman run"),
        home_(std::move(home)),
        root_(cat(root, ":O")),
        podman_{program, cat("--root=", home_ / "store"), cat("--runroot=", home_ / "run"),
                cat("--tmpdir=", home_ / "tmp"), "--events-backend=none"} {
    make_folder(home_);
  }

  Task<> open() override {
    try {
      co_return co_await create_and_run();
    } catch (const Error&) {
      // Podman prefers crun, which refuses a host that has both versions of cgroups.
      podman_.emplace_back("--runtime=runc");
    }
    co_await create_and_run();
  }
  Task<> create_and_run() override {
    return call(Words{"run", "--network=none", "--ulimit=nofile=1024", "--ulimit=nproc=1024",
                      "--rootfs", root_} +
                kBenchCommand);
  }
  Task<> run() override { throw Error(Code::internal, "its container has ended"); }
  Task<> remove_all() override { return call({"rm", "--all", "--force"}); }

 private:
  Task<> call(const Words& arguments) { return execute(podman_ + arguments, home_ / "log"); }

  fs::path home_;
  std::string root_;
  Words podman_;
};

class HostInChroot final : public Contender {
 public:
  HostInChroot(fs::path root, fs::path home)
      : Contender("the host"), root_(std::move(root)), home_(std::move(home)) {
    make_folder(home_);
    for (const auto& [source, target] : {std::pair{home_, "tmp"}, {"/dev", "dev"}})
      check(::mount(source.c_str(), (root_ / target).c_str(), nullptr, MS_BIND, nullptr), "bind ",
            source);
  }

  Task<> create_and_run() override { co_return; }
  Task<> run() override { co_return; }
  Task<std::string> run_workload(Words argv) override {
    const Words command = Words{"chroot", root_} + argv;
    co_await execute(command, home_ / "log");
    co_return read_file(root_ / fs::path{kWorkloadTimes}.relative_path());
  }
  Task<> remove_all() override { co_return; }
  Task<> close() override {
    for (const char* target : {"tmp", "dev"}) ::umount2((root_ / target).c_str(), MNT_DETACH);
    co_return;
  }

 private:
  fs::path root_;
  fs::path home_;
};

}  // namespace

std::unique_ptr<Contender> host_in_chroot(const fs::path& root, const fs::path& home) {
  return std::make_unique<HostInChroot>(root, home);
}

// The output goes to a file, because a detached container would keep a pipe open.
Task<> execute(std::vector<std::string> argv, fs::path log) {
  const Fd output = open_file(log, O_WRONLY | O_CREAT | O_APPEND);
  runtime::EngineProcess process{spawn({.argv = argv,
                                        .env = {cat("PATH=", kStandardPath)},
                                        .fds = {-1, output.get(), output.get()}})};
  // Wait for the process even if this task is cancelled, which `finally` ensures. Otherwise the
  // process might start a container after the clean-up has run.
  co_await finally(yield(), process.until_ended());
  const std::string ending = process.collect();
  if (ending == "exited with status 0") co_return;
  const std::string text = read_file(log);
  const auto lines = split(text, '\n');
  throw Error(Code::failed_precondition, argv[0], ' ', ending, ": ",
              lines.empty() ? "" : lines.back());
}

std::unique_ptr<Contender> bare_runsc(const fs::path& program, const fs::path& root,
                                      const fs::path& home) {
  return std::make_unique<BareRunsc>(program, root, home);
}

std::unique_ptr<Contender> bare_vm(node::NodeCore& core, runtime::Runtime& runtime) {
  return std::make_unique<BareVm>(core, runtime);
}

std::unique_ptr<Contender> podman(const fs::path& program, const fs::path& root,
                                  const fs::path& home) {
  return std::make_unique<Podman>(program, root, home);
}

}  // namespace space::cli

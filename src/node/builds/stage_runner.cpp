#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "base/sparse.hpp"
#include "node/builds/image_file.hpp"
#include "node/builds/plan.hpp"
#include "node/machines/guest_command.hpp"
#include "node/machines/output_tail.hpp"

namespace space::node {

namespace {

// The disks that steps have left, by key. Each call blocks.
class StepCache {
 public:
  explicit StepCache(const BuildEnv& build_env)
      : folder_(build_env.step_cache()), room_(build_env.step_cache_bytes) {
    make_folder(folder_, 0700);
  }

  // Open, so that it outlasts its own eviction.
  Fd find(const std::string& key) const {
    Fd disk{::open((folder_ / key).c_str(), O_RDONLY | O_CLOEXEC)};
    if (disk) ::futimens(disk.get(), nullptr);
    return disk;
  }

  void keep(const std::string& key, const fs::path& disk, const fs::path& scratch) const {
    if (bytes_on_disk(disk) > room_) return;
    const fs::path draft = scratch / new_uuid();
    clone_file(disk, draft);
    sync_path(draft);
    fs::rename(draft, folder_ / key);
    for (const fs::path& file : least_used(folder_, room_)) fs::remove(file);
  }

 private:
  fs::path folder_;
  int64_t room_;
};

// One stage's disk, and the guests that work on it. Each step has a boot of its own, so that, as
// with Docker, no process outlives its step, and the disk is whole in between.
class StageRunner {
 public:
  StageRunner(const BuildEnv& build_env, BuildSession& order, const Layout& layout,
              std::set<std::string>& redone)
      : build_env_(build_env), order_(order), layout_(layout), redone_(redone) {}

  // Brings the stage to its end, and writes what space-packer then prints to `file`.
  Task<> produce(std::vector<std::string> arguments, fs::path file) {
    arguments.insert(arguments.begin(), kPackerPath);
    return order_.with_network(
        id_,
        finally(work({.argv = std::move(arguments), .cwd = "/", .user = "root"}, std::move(file)),
                build_env_.core.table.destroy(id_)));
  }

 private:
  Task<> work(protocol::ProcessSpec packer, fs::path file) {
    const std::vector<Action>& actions = layout_.actions;
    co_await find_image();
    for (size_t next = co_await resume(); next < actions.size(); ++next)
      co_await perform(actions[next]);
    co_await boot(packer);
    const Fd output = open_file(file, O_WRONLY | O_CREAT | O_EXCL);
    co_await execute(std::move(packer), {}, &output);
  }

  Task<> find_image() {
    std::optional<Release> base = layout_.base;
    if (!base) {
      make_folder(order_.scratch / "empty");
      base = co_await seal(build_env_, order_, order_.scratch / "empty");
    }
    base->config = {};  // Each step brings its own user and variables, and no app runs.
    loan_ = co_await build_env_.library.borrow(*base);
  }

  // Starts from the latest step that is cached, and returns how many that has done.
  Task<size_t> resume() {
    for (size_t done = layout_.actions.size(); done > 0; --done) {
      const Action& last = layout_.actions[done - 1];
      const Fd disk = last.is_forced && !redone_.contains(last.key) ? Fd{} : cache_.find(last.key);
      if (!disk) continue;
      for (size_t i = 0; i < done; ++i) order_.say("[cached] ", layout_.actions[i].label);
      co_await build_env_.core.launcher.give_disk(id_, path_of(disk));
      co_return done;
    }
    co_return 0;
  }

  Task<> boot(const protocol::ProcessSpec& purpose) {
    BootRequest request{.id = id_, .size = order_.size, .image = loan_.image};
    request.image.user = purpose.user;  // Who may use sudo.
    Task<> booted = fs::exists(build_env_.core.table.disk_of(id_))
                        ? build_env_.core.launcher.start(build_env_.runtime, request)
                        : build_env_.core.launcher.create(build_env_.runtime, request);
    co_await std::move(booted);
    if (purpose.argv.at(0) != kPackerPath) co_return;
    const auto guest = co_await build_env_.core.table.call(id_);
    const protocol::WriteFile write{.place = {"root", kPackerPath}, .mode = 0755};
    co_await guest->send(write);
    co_await guest->expect<protocol::Proceed>();
    for (size_t at = 0; at < build_env_.packer.size(); at += protocol::kDataBytes)
      co_await guest->send_data(build_env_.packer.substr(at, protocol::kDataBytes));
    co_await guest->ask(protocol::Ok{});
  }

  Task<fs::path> gather_input(const Action& action) {
    const fs::path file = order_.scratch / new_uuid();
    if (action.from) {
      std::vector<std::string> arguments = action.sources;
      arguments.insert(arguments.begin(), "select");
      StageRunner other{build_env_, order_, *action.from, redone_};
      co_await other.produce(std::move(arguments), file);
    } else if (action.context) {
      co_await offload([&] { action.context->write(action.selection, file); });
    } else if (action.content) {
      const Fd target = open_file(file, O_WRONLY | O_CREAT | O_EXCL);
      tar::Writer writer{target.get()};
      writer.add(action.sources.at(0), S_IFREG | 0644, *action.content);
      writer.finish();
    }
    co_return fs::exists(file) ? file : fs::path{};
  }

  Task<> perform(const Action& action) {
    try {
      const fs::path input = co_await gather_input(action);
      order_.begin_step(action.number);
      order_.say("[run] ", action.label);
      co_await boot(action.process);
      co_await execute(action.process, input, nullptr);
      fs::remove(input);
    } catch (const Error& error) {
      if (error.has_detail("step")) throw;  // Of the stage that it copies from.
      throw Error(error.code(), action.label, ": ", error.what()).with("step", cat(action.number));
    }
    const auto guest = co_await build_env_.core.table.call(id_);
    co_await guest->ask(protocol::Sync{});
    co_await build_env_.core.table.stop(id_);
    co_await offload(
        [&] { cache_.keep(action.key, build_env_.core.table.disk_of(id_), order_.scratch); });
    redone_.insert(action.key);
  }

  Task<> take_output(protocol::Output output, const Fd* file, std::string& tail) {
    if (file == nullptr || output.source == protocol::Source::err) {
      order_.show(output.data);
      add_output_tail(tail, output.data);
      co_return;
    }
    const ImageLimits& limits = build_env_.limits;
    if (::lseek(file->get(), 0, SEEK_CUR) > limits.mib * kMiB + limits.files * 2 * kKiB)
      throw limits.too_large("the image");
    co_await offload([&] { write_all(file->get(), output.data); });
  }

  Task<> execute(protocol::ProcessSpec process, fs::path input, const Fd* file) {
    std::string tail;
    const protocol::Exited exit = co_await run_in_guest(
        build_env_.core.table, id_, std::move(process),
        [&](protocol::Output output) { return take_output(output, file, tail); }, input);
    if (exit.cause == protocol::Cause::exit && exit.exit_code == 0) co_return;
    std::string how = exit.signal == 0 ? cat("exited with code ", int{exit.exit_code})
                                       : cat("was killed by signal ", int{exit.signal});
    if (exit.cause == protocol::Cause::out_of_memory)
      how = cat("ran out of the build's ", order_.size.memory_mib, " MiB of memory");
    throw Error(Code::failed_precondition, "it ", how, tail.empty() ? "" : "; its output ends:\n",
                trim(tail));
  }

  const BuildEnv& build_env_;
  BuildSession& order_;
  const Layout& layout_;
  std::set<std::string>& redone_;  // The keys of the steps that this build has run.
  SandboxId id_ = SandboxId::generate();
  StepCache cache_{build_env_};
  Library::Loan loan_;
};

Task<Release> file_of(const BuildEnv& build_env, BuildSession& order, const Layout& layout) {
  if (layout.actions.empty() && layout.base) {
    if (!layout.base->is_system()) co_return *layout.base;
    const Library::Loan loan = co_await build_env.library.borrow(*layout.base);
    order.holds.push_back(
        co_await build_env.library.add(loan.image.file, layout.base->file_digest));
    co_return *layout.base;
  }
  if (std::optional<Release> made = co_await order.find_made(layout.key);
      made && !layout.is_forced) {
    for (const Action& action : layout.actions) order.say("[cached] ", action.label);
    co_return std::move(*made);
  }
  const fs::path archive = order.scratch / new_uuid();
  std::set<std::string> redone;
  StageRunner bench{build_env, order, layout, redone};
  std::vector<std::string> arguments{"export"};
  co_await bench.produce(std::move(arguments), archive);
  order.begin_step(-1);
  order.say("writing the image");
  Release release = co_await seal_archive(build_env, order, archive);
  release.made_key = layout.key;
  co_return release;
}

}  // namespace

Task<Release> execute_plan(const BuildEnv& build_env, BuildSession& order, const Layout& layout) {
  const Release file = co_await file_of(build_env, order, layout);
  co_return Release{.org_id = order.org,
                    .file_digest = file.file_digest,
                    .size_bytes = file.size_bytes,
                    .config = layout.config,
                    .made_key = file.made_key};
}

}  // namespace space::node

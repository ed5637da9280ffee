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

// A cache of the disk as it was after each build step, by the step's key. Every method blocks.
class StepCache {
 public:
  explicit StepCache(const BuildEnv& build_env)
      : folder_(build_env.step_cache()), max_bytes_(build_env.step_cache_bytes) {
    make_folder(folder_, 0700);
  }

  // Returns the cached disk, or an empty Fd. It is returned open, so that it stays readable even if
  // it is evicted meanwhile.
  Fd find(const std::string& key) const {
    Fd disk{::open((folder_ / key).c_str(), O_RDONLY | O_CLOEXEC)};
    if (disk) ::futimens(disk.get(), nullptr);
    return disk;
  }

  void keep(const std::string& key, const fs::path& disk, const fs::path& scratch) const {
    if (bytes_on_disk(disk) > max_bytes_) return;
    const fs::path draft = scratch / new_uuid();
    clone_file(disk, draft);
    sync_path(draft);
    fs::rename(draft, folder_ / key);
  }

 private:
  fs::path folder_;
  int64_t max_bytes_;
};

// Runs the steps of one stage on one disk. Each step gets a fresh boot, so that, as with Docker, no
// process outlives its step, and the disk is consistent between steps.
class StageRunner {
 public:
  StageRunner(const BuildEnv& build_env, BuildSession& session, const StagePlan& stage_plan,
              std::set<std::string>& executed)
      : build_env_(build_env), session_(session), plan_(stage_plan), executed_(executed) {}

  // Runs the stage's steps, then runs space-packer with `arguments` and writes its output to
  // `file`.
  Task<> produce(std::vector<std::string> arguments, fs::path file) {
    arguments.insert(arguments.begin(), kPackerPath);
    return session_.with_network(
        id_,
        finally(work({.argv = std::move(arguments), .cwd = "/", .user = "root"}, std::move(file)),
                build_env_.core.table.destroy(id_)));
  }

 private:
  Task<> work(protocol::ProcessSpec packer, fs::path file) {
    const std::vector<BuildStep>& actions = plan_.actions;
    co_await find_image();
    for (size_t next = co_await resume(); next < actions.size(); ++next)
      co_await perform(actions[next]);
    co_await boot(packer);
    const Fd output = open_file(file, O_WRONLY | O_CREAT | O_EXCL);
    co_await execute(std::move(packer), {}, &output);
  }

  Task<> find_image() {
    std::optional<Release> base = plan_.base;
    if (!base) {
      make_folder(session_.scratch / "empty");
      base = co_await make_image(build_env_, session_, session_.scratch / "empty");
    }
    base->config = {};  // Each step sets its own user and variables, and no app should start.
    loan_ = co_await build_env_.images.lease(*base);
  }

  // Copies the disk of the latest cached step, and returns the number of steps that can be skipped.
  Task<size_t> resume() {
    for (size_t done = plan_.actions.size(); done > 0; --done) {
      const BuildStep& last = plan_.actions[done - 1];
      const Fd disk =
          last.is_forced && !executed_.contains(last.key) ? Fd{} : cache_.find(last.key);
      if (!disk) continue;
      for (size_t i = 0; i < done; ++i) session_.log_line("[cached] ", plan_.actions[i].label);
      co_await build_env_.core.launcher.import_disk(id_, path_of(disk));
      co_return done;
    }
    co_return 0;
  }

  Task<> boot(const protocol::ProcessSpec& purpose) {
    BootRequest request{.id = id_, .size = session_.size, .image = loan_.image};
    request.image.user = purpose.user;  // The image's user is the one who may use sudo.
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

  Task<fs::path> gather_input(const BuildStep& action) {
    const fs::path file = session_.scratch / new_uuid();
    if (action.from) {
      std::vector<std::string> arguments = action.sources;
      arguments.insert(arguments.begin(), "select");
      StageRunner other{build_env_, session_, *action.from, executed_};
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

  Task<> perform(const BuildStep& action) {
    try {
      const fs::path input = co_await gather_input(action);
      session_.begin_step(action.number);
      session_.log_line("[run] ", action.label);
      co_await boot(action.process);
      co_await execute(action.process, input, nullptr);
      fs::remove(input);
    } catch (const Error& error) {
      // The error comes from a stage that this step copies from, and already names its own step.
      if (error.has_detail("step")) throw;
      throw Error(error.code(), action.label, ": ", error.what()).with("step", cat(action.number));
    }
    const auto guest = co_await build_env_.core.table.call(id_);
    co_await guest->ask(protocol::Sync{});
    co_await build_env_.core.table.stop(id_);
    co_await offload(
        [&] { cache_.keep(action.key, build_env_.core.table.disk_of(id_), session_.scratch); });
    executed_.insert(action.key);
  }

  Task<> take_output(protocol::Output output, const Fd* file, std::string& tail) {
    if (file == nullptr || output.source == protocol::Source::err) {
      session_.show(output.data);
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
      how = cat("ran out of the build's ", session_.size.memory_mib, " MiB of memory");
    throw Error(Code::failed_precondition, "it ", how, tail.empty() ? "" : "; its output ends:\n",
                trim(tail));
  }

  const BuildEnv& build_env_;
  BuildSession& session_;
  const StagePlan& plan_;
  std::set<std::string>& executed_;  // The cache keys of the steps that this build has run.
  SandboxId id_ = SandboxId::generate();
  StepCache cache_{build_env_};
  ImageLease loan_;
};

Task<Release> file_of(const BuildEnv& build_env, BuildSession& session,
                      const StagePlan& stage_plan) {
  if (stage_plan.actions.empty() && stage_plan.base) {
    if (!stage_plan.base->is_system()) co_return *stage_plan.base;
    const LayerStack stack = co_await build_env.images.stack_of(*stage_plan.base);
    session.holds.push_back(stack.file);
    co_return co_await build_env.images.publish(session.org, session.build_id, stack);
  }
  if (std::optional<Release> made = co_await session.find_made(stage_plan.key);
      made && !stage_plan.is_forced) {
    for (const BuildStep& action : stage_plan.actions) session.log_line("[cached] ", action.label);
    co_return std::move(*made);
  }
  const fs::path archive = session.scratch / new_uuid();
  std::set<std::string> executed;
  StageRunner runner{build_env, session, stage_plan, executed};
  std::vector<std::string> arguments{"export"};
  co_await runner.produce(std::move(arguments), archive);
  session.begin_step(-1);
  session.log_line("writing the image");
  Release release = co_await make_image_from_archive(build_env, session, archive);
  release.made_key = stage_plan.key;
  co_return release;
}

}  // namespace

Task<Release> execute_plan(const BuildEnv& build_env, BuildSession& session,
                           const StagePlan& stage_plan) {
  const Release file = co_await file_of(build_env, session, stage_plan);
  co_return Release{.org_id = session.org,
                    .file_digest = file.file_digest,
                    .size_bytes = file.size_bytes,
                    .layers = file.layers,
                    .config = stage_plan.config,
                    .made_key = file.made_key};
}

}  // namespace space::node

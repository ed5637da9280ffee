// Runs a plan. Each step boots a guest on the layers so far, and its changes become one more layer.
#include <sys/mman.h>
#include <sys/stat.h>

#include <optional>
#include <set>
#include <vector>

#include "node/builds/build_guest.hpp"
#include "node/builds/image_file.hpp"
#include "node/builds/plan.hpp"
#include "node/builds/step_drives.hpp"
#include "tar/tar.hpp"

namespace space::node {

namespace {

class StageRunner {
 public:
  StageRunner(const BuildEnv& build_env, BuildSession& session)
      : build_env_(build_env), session_(session) {}

  // Returns the stage's image, after running the steps that follow the last cached one.
  Task<LayerStack> build(const StagePlan& stage) {
    std::optional<LayerStack> stack;
    size_t done = stage.steps.size();
    for (; done > 0; --done) {
      const BuildStep& step = *stage.steps[done - 1];
      if (!must_run(step)) stack = co_await build_env_.images.find(step.key);
      if (stack) break;
    }
    if (!stack) {
      Task<LayerStack> base = stage.base ? build_env_.images.stack_of(*stage.base)
                                         : empty_stack(build_env_, session_.org);
      stack = co_await std::move(base);
    }
    for (size_t index = 0; index < stage.steps.size(); ++index) {
      const BuildStep& step = *stage.steps[index];
      if (index >= done) stack = co_await add_layer(step, *stack);
      if (done_.insert(step.key).second) session_.log_line("[cached] ", step.label);
    }
    co_return std::move(*stack);
  }

 private:
  // A forced step runs once in a build, however many stages are based on it.
  bool must_run(const BuildStep& step) const { return step.is_forced && !done_.contains(step.key); }

  Task<LayerStack> add_layer(const BuildStep& step, LayerStack below) {
    const ImageStore::WriteLayer write = [&](fs::path image) {
      return run(step, below, std::move(image));
    };
    try {
      LayerStack stack = co_await build_env_.images.add_layer(
          session_.org, below, step.key, write,
          must_run(step) ? ImageStore::Cache::replace : ImageStore::Cache::use);
      check_stored_size(stack, build_env_.limits);
      co_return stack;
    } catch (const Error& error) {
      // The error comes from a stage that this step copies from, and already names its own step.
      if (error.has_detail("step")) throw;
      throw Error(error.code(), step.label, ": ", error.what()).with("step", cat(step.number));
    }
  }

  Task<> run(const BuildStep& step, const LayerStack& below, fs::path image) {
    // The inputs come first, because the stages that they come from may need the same caches.
    std::vector<Fd> setup_inputs = co_await gather_inputs(step.setup);
    std::vector<Fd> inputs = co_await gather_inputs(step.commands);
    session_.begin_step(step.number);
    session_.log_line("[run] ", step.label);
    const StepDrives drives =
        co_await StepDrives::open(build_env_, session_, step, caches_to_empty(step));
    BuildGuest::Options options{.drives = drives.drives()};
    if (const protocol::ProcessSpec& process = step.commands.at(0).process;
        !is_packer_command(process)) {
      options.user = process.user;
      if (!step.is_offline) options.network = BuildSession::Network::policy;
    }
    const BuildGuest::Work work = [&](BuildGuest& guest) {
      return run_in(guest, step, std::move(setup_inputs), std::move(inputs), image);
    };
    co_await BuildGuest::with(build_env_, session_, below, std::move(options), work);
    co_await drives.discard_binds();
    done_.insert(step.key);
  }

  static Task<> run_in(BuildGuest& guest, const BuildStep& step, std::vector<Fd> setup_inputs,
                       std::vector<Fd> inputs, const fs::path& image) {
    co_await run_commands(guest, step.setup, std::move(setup_inputs), {});
    co_await guest.record_baseline();
    co_await run_commands(guest, step.commands, std::move(inputs), step.secrets);
    co_await guest.commit(image);
  }

  // A forced build takes nothing from earlier builds, but its steps share caches with each other.
  std::set<std::string> caches_to_empty(const BuildStep& step) {
    std::set<std::string> names;
    for (const std::string& name : step.caches) {
      if (used_caches_.insert(name).second && step.is_forced) names.insert(name);
    }
    return names;
  }

  static Task<> run_commands(BuildGuest& guest, const std::vector<StepCommand>& commands,
                             std::vector<Fd> inputs, Environment secrets) {
    for (size_t index = 0; index < commands.size(); ++index) {
      protocol::ProcessSpec process = commands[index].process;
      for (const auto& [name, value] : secrets) process.env.push_back({name, value});
      const fs::path input = inputs[index] ? path_of(inputs[index]) : fs::path{};
      co_await guest.run(std::move(process), input);
    }
  }

  // Returns a tar archive for each command that has an input, and an empty Fd for the others.
  Task<std::vector<Fd>> gather_inputs(const std::vector<StepCommand>& commands) {
    std::vector<Fd> archives(commands.size());
    for (size_t index = 0; index < commands.size(); ++index) {
      if (const std::optional<FileSource>& input = commands[index].input)
        archives[index] =
            co_await std::visit([&](const auto& from) { return pack(from); }, input->origin);
    }
    co_return archives;
  }

  Fd new_archive() const { return open_file(session_.scratch, O_TMPFILE | O_RDWR); }

  Task<Fd> pack(const FileSource::FromContext& files) {
    Fd archive = new_archive();
    co_await offload([&] { files.context->write(files.selection, path_of(archive)); });
    co_return archive;
  }

  Task<Fd> pack(const FileSource::FromStage& files) {
    Fd archive = new_archive();
    LayerStack stack = co_await build(*files.stage);
    const BuildGuest::Work work = [&](BuildGuest& guest) {
      return guest.run(files.select, {}, &archive);
    };
    co_await BuildGuest::with(build_env_, session_, std::move(stack), {}, work);
    co_return archive;
  }

  static Task<Fd> pack(const FileSource::FromMemory& file) {
    Fd archive{check(::memfd_create("archive", MFD_CLOEXEC), "create a file in memory")};
    tar::Writer writer{archive.get()};
    writer.add(file.name, S_IFREG | 0644, file.content);
    writer.finish();
    co_return archive;
  }

  Task<Fd> pack(Download download) {
    if (download.file.empty()) co_await download.fetch(build_env_, session_);
    Fd archive = new_archive();
    co_await offload([&] {
      tar::Writer writer{archive.get()};
      writer.add_from_disk(download.file, download.file_name());
      writer.finish();
    });
    co_return archive;
  }

  const BuildEnv& build_env_;
  BuildSession& session_;
  std::set<std::string> done_;  // The keys of the steps that this build has run or found cached.
  std::set<std::string> used_caches_;
};

// Returns a release with the stage's image. Its other fields mean nothing.
Task<Release> file_of(const BuildEnv& build_env, BuildSession& session, const StagePlan& stage) {
  if (stage.steps.empty() && stage.base && !stage.base->is_system()) co_return *stage.base;
  if (std::optional<Release> made = co_await session.find_made(stage.key);
      made && !stage.is_forced) {
    for (const auto& step : stage.steps) session.log_line("[cached] ", step->label);
    co_return std::move(*made);
  }
  StageRunner runner{build_env, session};
  const LayerStack stack = co_await runner.build(stage);
  session.begin_step(-1);
  session.holds.push_back(stack.file);
  Release release = co_await build_env.images.publish(session.org, session.build_id, stack);
  release.made_key = stage.key;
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

#include "node/builds/plan.hpp"

#include <map>

#include "base/crypto.hpp"
#include "base/subprocess.hpp"
#include "model/words.hpp"
#include "node/builds/build_guest.hpp"
#include "tar/tar.hpp"

namespace space::node {

namespace {

using Verb = Instruction::Verb;

// Returns everything that decides what a step does, apart from the layers below it. The names of
// its secrets count, because the step may have written a secret to its layer. So only builds that
// have those secrets too may reuse it.
std::string describe_step(const BuildStep& step) {
  std::string text = cat(step.is_offline, step.setup.size(), ' ');
  for (const auto* commands : {&step.setup, &step.commands}) {
    for (const StepCommand& command : *commands) {
      protocol::encode_fields(text, command.process);
      text += sha256_hex(command.input ? command.input->digest : "");
    }
  }
  for (const auto& [name, value] : step.secrets) {
    // No variable's name starts with "=", so a mount cannot pass for one of the server's variables.
    const auto id = step.secret_ids.find(name);
    text += '\0';
    text += id == step.secret_ids.end() ? name : cat('=', sha256_hex(name), sha256_hex(id->second));
  }
  return text;
}

bool reads_forced_stage(const StepCommand& command) {
  const auto* files =
      command.input ? std::get_if<FileSource::FromStage>(&command.input->origin) : nullptr;
  return files != nullptr && files->stage->is_forced;
}

// The plan of a stage while its instructions are still being read.
struct StageDraft {
  StagePlan stage;
  BuildBudget& budget;
  bool has_own_cmd = false;

  std::vector<std::string> expanded(const Instruction& instruction) const {
    std::vector<std::string> words = instruction.words;
    for (const Environment known = stage.variables(); std::string & word : words)
      word = expand(word, known, budget);
    return words;
  }

  void add(const Instruction& instruction, BuildStep step) {
    stage.is_forced |= std::ranges::any_of(step.setup, reads_forced_stage) ||
                       std::ranges::any_of(step.commands, reads_forced_stage);
    const std::string description = describe_step(step);
    budget.spend_bytes(description.size());
    step.key = stage.key = sha256_hex(stage.key + description);
    step.label = instruction.label;
    step.number = instruction.number;
    step.is_forced = stage.is_forced;
    stage.steps.push_back(std::make_shared<const BuildStep>(std::move(step)));
  }

  void declare(const Instruction& instruction) {
    Environment known = stage.variables();
    for (size_t i = 0; i + 1 < instruction.words.size(); i += 2) {
      const std::string& name = instruction.words[i];
      stage.arguments[name] = expand(instruction.words[i + 1], known, budget);
      if (!stage.build_env.contains(name) && !stage.config.env.contains(name))
        known[name] = stage.arguments[name];
    }
  }

  void change_settings(const Instruction& instruction) {
    ImageConfig& config = stage.config;
    switch (instruction.verb) {
      case Verb::env:
      case Verb::build_env: {
        Environment& env = instruction.verb == Verb::env ? config.env : stage.build_env;
        const std::vector<std::string> words = expanded(instruction);
        for (size_t i = 0; i + 1 < words.size(); i += 2) env[words[i]] = words[i + 1];
        return check_environment(env);
      }
      case Verb::arg:
        return declare(instruction);
      case Verb::workdir:
        if (instruction.words.empty()) return config.workdir.clear();
        config.workdir =
            '/' +
            tar::clean_name((fs::path{config.workdir} / expanded(instruction).at(0)).native());
        return add(instruction,
                   {.commands = {{packer_command({"folder", config.workdir, config.user})}}});
      case Verb::user:
        config.user = expanded(instruction).at(0);
        return;
      case Verb::cmd:
        config.cmd = stage.command(instruction);
        has_own_cmd = true;
        return;
      case Verb::entrypoint:
        config.entrypoint = stage.command(instruction);
        if (!has_own_cmd) config.cmd.clear();
        return;
      case Verb::healthcheck:
        config.health_check = instruction.health_check;
        if (config.health_check) config.health_check->command = stage.command(instruction);
        return;
      case Verb::shell:
        stage.shell = instruction.words;
        return;
      case Verb::apps:
        config.apps = instruction.apps;
        for (App& app : config.apps) app.env.insert(stage.build_env.begin(), stage.build_env.end());
        return;
      case Verb::run:
      case Verb::copy:
      case Verb::add:
        return;
    }
  }
};

class Planner final : public SourceFinder {
 public:
  Planner(const BuildEnv& build_env, BuildSession& session, const std::vector<Stage>& stages)
      : build_env_(build_env), session_(session), stages_(stages) {}

  Task<std::shared_ptr<const StagePlan>> plan_for(BaseImage base) {
    if (base.kind == BaseImage::Kind::stage && planned_.contains(base.stage))
      co_return planned_.at(base.stage);
    if (base.kind == BaseImage::Kind::stage) {
      auto stage_plan = co_await read(stages_.at(base.stage));
      co_return planned_[base.stage] = std::move(stage_plan);
    }
    StagePlan stage_plan{.config = {.workdir = "/"}};
    if (base.kind != BaseImage::Kind::scratch)
      stage_plan.config = stage_plan.base.emplace(co_await session_.find_base(base)).config;
    spend_copy_of(stage_plan);
    // The cache key includes the engine, because a step can do less on gVisor than in a VM.
    // Increase kBuilderVersion whenever the same steps would produce a different image.
    constexpr int kBuilderVersion = 3;
    stage_plan.key =
        sha256_hex(cat(kBuilderVersion, session_.org, name_of(build_env_.runtime.traits().engine),
                       stage_plan.base ? stage_plan.base->file_digest : ""));
    co_return std::make_shared<const StagePlan>(std::move(stage_plan));
  }

 private:
  // A build may select each file of the largest context this many times.
  static constexpr int64_t kMaxSelectionsPerFile = 4;

  void spend_copy_of(const StagePlan& stage) {
    budget_.spend_copy_of(stage.variables());
    budget_.spend_bytes(to_text(to_json(stage.config)).size() +
                        to_text(to_json(stage.shell)).size());
  }

  Task<std::shared_ptr<const StagePlan>> read(const Stage& stage) {
    const std::shared_ptr<const StagePlan> start = co_await plan_for(stage.base);
    spend_copy_of(*start);
    StageDraft draft{*start, budget_};
    for (const Instruction& instruction : stage.instructions) {
      draft.stage.is_forced |= instruction.force;
      try {
        co_await read(draft, instruction);
      } catch (const Error& error) {
        session_.begin_step(instruction.number);
        throw Error(error.code(), instruction.label, ": ", error.what());
      }
    }
    co_return std::make_shared<const StagePlan>(std::move(draft.stage));
  }

  Task<> read(StageDraft& draft, const Instruction& instruction) {
    // Nearly every instruction makes a copy of the variables, and some keep the shell's arguments.
    budget_.spend_copy_of(draft.stage.variables());
    if (instruction.in_shell) budget_.spend_bytes(to_text(to_json(draft.stage.shell)).size());
    if (instruction.verb == Verb::run) {
      draft.add(instruction,
                co_await plan_run(instruction, draft.stage, *this, session_.secrets, budget_));
    } else if (instruction.verb == Verb::copy || instruction.verb == Verb::add) {
      draft.add(instruction, co_await plan_copy(instruction, draft.stage, *this, budget_));
    } else {
      draft.change_settings(instruction);
    }
  }

  Task<FileSource> select(Query query) override {
    const std::string excludes = join(query.excludes, "\n");
    if (query.from) {
      FileSource::FromStage files{
          .select = query.whole_as.empty()
                        ? packer_command({"select", cat(query.keeps_parents), excludes})
                        : packer_command({"whole", query.whole_as})};
      std::ranges::copy(query.sources, std::back_inserter(files.select.argv));
      files.stage = co_await plan_for(*query.from);
      std::string digest = files.stage->key + to_text(to_json(files.select.argv));
      co_return FileSource{std::move(files), std::move(digest)};
    }
    std::shared_ptr<const BuildContext>& context = contexts_[query.upload];
    const fs::path archive = session_.upload(query.upload);
    BuildContext::Selection selection = co_await offload([&] {
      if (!context) context = std::make_shared<const BuildContext>(archive, build_env_.limits);
      return context->select(query.sources, {query.keeps_parents, tar::DockerIgnore{excludes}});
    });
    selected_files_ += std::ssize(selection.names);
    if (selected_files_ / kMaxSelectionsPerFile > build_env_.limits.files)
      throw Error(Code::too_large, "the build's steps take more files from the context than ",
                  kMaxSelectionsPerFile, " times --image-max-files");
    std::string digest = selection.digest;
    co_return FileSource{FileSource::FromContext{context, std::move(selection)}, std::move(digest)};
  }

  // A step's key covers what a URL holds. Without a checksum, only fetching it tells.
  Task<FileSource> locate(Download download) override {
    if (download.sha256.empty()) co_await download.fetch(build_env_, session_);
    std::string digest = download.sha256 + download.file_name();
    co_return FileSource{std::move(download), std::move(digest)};
  }

  const BuildEnv& build_env_;
  BuildSession& session_;
  const std::vector<Stage>& stages_;
  std::map<size_t, std::shared_ptr<const StagePlan>> planned_;
  std::map<std::string, std::shared_ptr<const BuildContext>> contexts_;
  BuildBudget budget_;
  int64_t selected_files_ = 0;
};

}  // namespace

Environment StagePlan::variables() const {
  Environment all = build_env;
  all.insert(config.env.begin(), config.env.end());
  all.insert(arguments.begin(), arguments.end());
  all.emplace("PATH", kStandardPath);
  return all;
}

std::vector<std::string> StagePlan::command(const Instruction& instruction) const {
  std::vector<std::string> argv = instruction.in_shell ? shell : std::vector<std::string>{};
  argv.insert(argv.end(), instruction.words.begin(), instruction.words.end());
  return argv;
}

Task<std::shared_ptr<const StagePlan>> plan(const BuildEnv& build_env, BuildSession& session,
                                            const std::vector<Stage>& stages) {
  Planner planner{build_env, session, stages};
  BaseImage last{BaseImage::Kind::stage, "", stages.size() - 1};
  co_return co_await planner.plan_for(std::move(last));
}

}  // namespace space::node

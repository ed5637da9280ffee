#include "node/builds/plan.hpp"

#include <map>

#include "base/crypto.hpp"
#include "base/subprocess.hpp"
#include "model/words.hpp"
#include "node/machines/guest_command.hpp"
#include "tar/tar.hpp"

namespace space::node {

namespace {

using Verb = Instruction::Verb;

// The plan of a stage while its instructions are still being read.
struct StageDraft {
  StagePlan stage_plan;
  bool has_own_cmd = false;

  Environment variables() const {
    Environment all = stage_plan.build_env;
    all.insert(stage_plan.config.env.begin(), stage_plan.config.env.end());
    all.insert(stage_plan.arguments.begin(), stage_plan.arguments.end());
    all.emplace("PATH", kStandardPath);
    return all;
  }

  std::vector<std::string> command(const Instruction& instruction) const {
    std::vector<std::string> argv =
        instruction.in_shell ? stage_plan.shell : std::vector<std::string>{};
    argv.insert(argv.end(), instruction.words.begin(), instruction.words.end());
    return argv;
  }

  std::vector<std::string> expanded(const Instruction& instruction) const {
    std::vector<std::string> words = instruction.words;
    for (const Environment known = variables(); std::string & word : words)
      word = expand(word, known);
    return words;
  }

  void add(const Instruction& instruction, BuildStep action, std::string_view input_digest = {}) {
    std::string process;
    protocol::encode_fields(process, action.process);
    // The names of a step's secrets are part of its cache key. The step may have written a secret
    // to its disk, so only builds that have those secrets too may reuse the result.
    for (const auto& [name, value] : instruction.secrets) process += cat('\0', name);
    action.key = stage_plan.key = sha256_hex(cat(stage_plan.key, input_digest, process));
    action.label = instruction.label;
    action.number = instruction.number;
    action.is_forced = stage_plan.is_forced;
    for (const auto& [name, value] : instruction.secrets)
      action.process.env.push_back({name, value});
    stage_plan.actions.push_back(std::move(action));
  }
};

protocol::ProcessSpec packer(std::initializer_list<std::string> arguments) {
  protocol::ProcessSpec process{.argv = {kPackerPath}, .cwd = "/", .user = "root"};
  process.argv.insert(process.argv.end(), arguments);
  return process;
}

class Planner {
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
    // The cache key includes the engine, because a disk that a VM has written must never be mounted
    // by the host for gVisor.
    // Increase kBuilderVersion whenever the same steps would produce a different image.
    constexpr int kBuilderVersion = 2;
    stage_plan.key = sha256_hex(
        cat(kBuilderVersion, session_.org, name_of(build_env_.runtime.traits().engine),
            session_.size.disk_mib, stage_plan.base ? stage_plan.base->file_digest : ""));
    co_return std::make_shared<const StagePlan>(std::move(stage_plan));
  }

 private:
  Task<std::shared_ptr<const StagePlan>> read(const Stage& stage) {
    const std::shared_ptr<const StagePlan> start = co_await plan_for(stage.base);
    StageDraft progress{*start};
    for (const Instruction& instruction : stage.instructions) {
      progress.stage_plan.is_forced |= instruction.force;
      try {
        if (instruction.verb == Verb::copy || instruction.verb == Verb::add)
          co_await copy(progress, instruction);
        apply(progress, instruction);
      } catch (const Error& error) {
        session_.begin_step(instruction.number);
        throw Error(error.code(), instruction.label, ": ", error.what());
      }
    }
    co_return std::make_shared<const StagePlan>(std::move(progress.stage_plan));
  }

  static void apply(StageDraft& progress, const Instruction& instruction) {
    ImageConfig& config = progress.stage_plan.config;
    switch (instruction.verb) {
      case Verb::run:
        return progress.add(
            instruction,
            {.process = {.argv = progress.command(instruction),
                         .env = variables_of(progress.variables()),
                         .cwd = config.workdir,
                         .user = instruction.user.empty() ? config.user : instruction.user}});
      case Verb::env:
      case Verb::build_env: {
        Environment& env =
            instruction.verb == Verb::env ? config.env : progress.stage_plan.build_env;
        const std::vector<std::string> words = progress.expanded(instruction);
        for (size_t i = 0; i + 1 < words.size(); i += 2) env[words[i]] = words[i + 1];
        return check_environment(env);
      }
      case Verb::arg:
        for (size_t i = 0; i + 1 < instruction.words.size(); i += 2)
          progress.stage_plan.arguments[instruction.words[i]] =
              expand(instruction.words[i + 1], progress.variables());
        return;
      case Verb::workdir:
        if (instruction.words.empty()) return config.workdir.clear();
        config.workdir =
            '/' + tar::clean_name(
                      (fs::path{config.workdir} / progress.expanded(instruction).at(0)).native());
        return progress.add(instruction,
                            {.process = packer({"folder", config.workdir, config.user})});
      case Verb::user:
        config.user = progress.expanded(instruction).at(0);
        return;
      case Verb::cmd:
        config.cmd = progress.command(instruction);
        progress.has_own_cmd = true;
        return;
      case Verb::entrypoint:
        config.entrypoint = progress.command(instruction);
        if (!progress.has_own_cmd) config.cmd.clear();
        return;
      case Verb::shell:
        progress.stage_plan.shell = instruction.words;
        return;
      case Verb::apps:
        config.apps = instruction.apps;
        for (App& app : config.apps)
          app.env.insert(progress.stage_plan.build_env.begin(),
                         progress.stage_plan.build_env.end());
        return;
      case Verb::copy:
      case Verb::add:
        return;
    }
  }

  Task<> copy(StageDraft& progress, const Instruction& instruction) {
    const ImageConfig& config = progress.stage_plan.config;
    std::vector<std::string> sources = progress.expanded(instruction);
    const fs::path destination = (fs::path{config.workdir} / sources.back()).lexically_normal();
    sources.pop_back();
    const std::string mode = expand(instruction.mode, progress.variables());
    if (mode.size() > 4 || mode.find_first_not_of("01234567") != std::string::npos)
      throw Error(Code::invalid_argument, "the mode ", quote(mode),
                  " is not an octal number such as 755");
    const std::string owner = instruction.user.empty() && instruction.copies_as_user
                                  ? config.user
                                  : expand(instruction.user, progress.variables());
    BuildStep action{.process = packer({"place", destination, owner, mode}),
                     .sources = sources,
                     .content = instruction.content};
    std::string digest;
    if (instruction.from) {
      action.from = co_await plan_for(*instruction.from);
      progress.stage_plan.is_forced |= action.from->is_forced;
      digest = cat(action.from->key, to_text(to_json(sources)));
    } else if (instruction.content) {
      digest = cat(sha256_hex(*instruction.content), sources.at(0));
    } else {
      std::shared_ptr<const BuildContext>& context = contexts_[instruction.upload];
      const fs::path archive = session_.upload(instruction.upload);
      co_await offload([&] {
        if (!context) context = std::make_shared<const BuildContext>(archive, build_env_.limits);
        action.selection = context->select(sources);
      });
      action.context = context;
      digest = action.selection.digest;
      const std::vector<std::string>& files = action.selection.files;
      if (instruction.verb == Verb::add)
        action.process.argv.insert(action.process.argv.end(), files.begin(), files.end());
    }
    progress.add(instruction, std::move(action), digest);
  }

  const BuildEnv& build_env_;
  BuildSession& session_;
  const std::vector<Stage>& stages_;
  std::map<size_t, std::shared_ptr<const StagePlan>> planned_;
  std::map<std::string, std::shared_ptr<const BuildContext>> contexts_;
};

}  // namespace

Task<std::shared_ptr<const StagePlan>> plan(const BuildEnv& build_env, BuildSession& session,
                                            const std::vector<Stage>& stages) {
  Planner planner{build_env, session, stages};
  BaseImage last{BaseImage::Kind::stage, "", stages.size() - 1};
  co_return co_await planner.plan_for(std::move(last));
}

}  // namespace space::node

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

// A stage while its instructions are being read.
struct Progress {
  Layout layout;
  bool has_own_cmd = false;

  Environment variables() const {
    Environment all = layout.build_env;
    all.insert(layout.config.env.begin(), layout.config.env.end());
    all.insert(layout.arguments.begin(), layout.arguments.end());
    all.emplace("PATH", kStandardPath);
    return all;
  }

  std::vector<std::string> command(const Instruction& instruction) const {
    std::vector<std::string> argv =
        instruction.in_shell ? layout.shell : std::vector<std::string>{};
    argv.insert(argv.end(), instruction.words.begin(), instruction.words.end());
    return argv;
  }

  std::vector<std::string> expanded(const Instruction& instruction) const {
    std::vector<std::string> words = instruction.words;
    for (const Environment known = variables(); std::string & word : words)
      word = expand(word, known);
    return words;
  }

  void add(const Instruction& instruction, Action action, std::string_view input_digest = {}) {
    std::string process;
    protocol::encode_fields(process, action.process);
    // A step that had a secret may have written it down, so it serves only those who have it too.
    for (const auto& [name, value] : instruction.secrets) process += cat('\0', name);
    action.key = layout.key = sha256_hex(cat(layout.key, input_digest, process));
    action.label = instruction.label;
    action.number = instruction.number;
    action.is_forced = layout.is_forced;
    for (const auto& [name, value] : instruction.secrets)
      action.process.env.push_back({name, value});
    layout.actions.push_back(std::move(action));
  }
};

protocol::ProcessSpec packer(std::initializer_list<std::string> arguments) {
  protocol::ProcessSpec process{.argv = {kPackerPath}, .cwd = "/", .user = "root"};
  process.argv.insert(process.argv.end(), arguments);
  return process;
}

class Planner {
 public:
  Planner(const BuildEnv& build_env, BuildSession& order, const std::vector<Stage>& stages)
      : build_env_(build_env), order_(order), stages_(stages) {}

  Task<std::shared_ptr<const Layout>> layout_of(BaseImage base) {
    if (base.kind == BaseImage::Kind::stage && planned_.contains(base.stage))
      co_return planned_.at(base.stage);
    if (base.kind == BaseImage::Kind::stage) {
      auto layout = co_await read(stages_.at(base.stage));
      co_return planned_[base.stage] = std::move(layout);
    }
    Layout layout{.config = {.workdir = "/"}};
    if (base.kind != BaseImage::Kind::scratch)
      layout.config = layout.base.emplace(co_await order_.find_base(base)).config;
    // With the engine, since a disk that a VM has written must never be mounted for gVisor.
    constexpr int kBuilderVersion = 2;  // Raised whenever the same steps would give another image.
    layout.key =
        sha256_hex(cat(kBuilderVersion, order_.org, name_of(build_env_.runtime.traits().engine),
                       order_.size.disk_mib, layout.base ? layout.base->file_digest : ""));
    co_return std::make_shared<const Layout>(std::move(layout));
  }

 private:
  Task<std::shared_ptr<const Layout>> read(const Stage& stage) {
    const std::shared_ptr<const Layout> start = co_await layout_of(stage.base);
    Progress progress{*start};
    for (const Instruction& instruction : stage.instructions) {
      progress.layout.is_forced |= instruction.force;
      try {
        if (instruction.verb == Verb::copy || instruction.verb == Verb::add)
          co_await copy(progress, instruction);
        apply(progress, instruction);
      } catch (const Error& error) {
        order_.begin_step(instruction.number);
        throw Error(error.code(), instruction.label, ": ", error.what());
      }
    }
    co_return std::make_shared<const Layout>(std::move(progress.layout));
  }

  static void apply(Progress& progress, const Instruction& instruction) {
    ImageConfig& config = progress.layout.config;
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
        Environment& env = instruction.verb == Verb::env ? config.env : progress.layout.build_env;
        const std::vector<std::string> words = progress.expanded(instruction);
        for (size_t i = 0; i + 1 < words.size(); i += 2) env[words[i]] = words[i + 1];
        return check_environment(env);
      }
      case Verb::arg:
        for (size_t i = 0; i + 1 < instruction.words.size(); i += 2)
          progress.layout.arguments[instruction.words[i]] =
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
        progress.layout.shell = instruction.words;
        return;
      case Verb::apps:
        config.apps = instruction.apps;
        for (App& app : config.apps)
          app.env.insert(progress.layout.build_env.begin(), progress.layout.build_env.end());
        return;
      case Verb::copy:
      case Verb::add:
        return;
    }
  }

  Task<> copy(Progress& progress, const Instruction& instruction) {
    const ImageConfig& config = progress.layout.config;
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
    Action action{.process = packer({"place", destination, owner, mode}),
                  .sources = sources,
                  .content = instruction.content};
    std::string digest;
    if (instruction.from) {
      action.from = co_await layout_of(*instruction.from);
      progress.layout.is_forced |= action.from->is_forced;
      digest = cat(action.from->key, to_text(to_json(sources)));
    } else if (instruction.content) {
      digest = cat(sha256_hex(*instruction.content), sources.at(0));
    } else {
      std::shared_ptr<const Context>& context = contexts_[instruction.upload];
      const fs::path archive = order_.upload(instruction.upload);
      co_await offload([&] {
        if (!context) context = std::make_shared<const Context>(archive, build_env_.limits);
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
  BuildSession& order_;
  const std::vector<Stage>& stages_;
  std::map<size_t, std::shared_ptr<const Layout>> planned_;
  std::map<std::string, std::shared_ptr<const Context>> contexts_;
};

}  // namespace

Task<std::shared_ptr<const Layout>> plan(const BuildEnv& build_env, BuildSession& order,
                                         const std::vector<Stage>& stages) {
  Planner planner{build_env, order, stages};
  BaseImage last{BaseImage::Kind::stage, "", stages.size() - 1};
  co_return co_await planner.layout_of(std::move(last));
}

}  // namespace space::node

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "model/dockerfile_flags.hpp"
#include "model/dockerfile_lines.hpp"
#include "model/recipe.hpp"
#include "model/words.hpp"

namespace space {

namespace {

using Verb = Instruction::Verb;

using dockerfile::Flags;
using dockerfile::HereDocument;
using dockerfile::Line;
using dockerfile::take_word;

// Parses the exec form, which is a JSON list of strings. Returns nullopt for anything else, which
// is then shell form: `[ -e file ]` starts with a bracket too.
std::optional<std::vector<std::string>> as_list(std::string_view text) {
  try {
    if (text.starts_with('[')) return from_json<std::vector<std::string>>(parse_json(text, "it"));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): see above.
  }
  return std::nullopt;
}

bool is_our_platform(const std::string& platform) {
  const std::string lower = to_lower(platform);
  const std::string_view machine =
      std::string_view{lower}.substr(lower.starts_with("linux/") ? 6 : 0);
  return machine.empty() || machine == "linux" || machine == "x86_64" ||
         machine.starts_with("amd64");
}

void parse_command(Instruction& step, std::string_view rest) {
  const auto list = as_list(rest);
  step.in_shell = !list;
  step.words = list.value_or(std::vector{std::string{rest}});
  const bool may_be_empty = step.verb == Verb::cmd || step.verb == Verb::entrypoint;
  if (rest.empty() || (step.verb == Verb::shell && !list) || (step.words.empty() && !may_be_empty))
    throw Error(Code::invalid_argument, R"(this needs a list such as ["/bin/bash", "-c"])");
}

// A here-document that stands alone is the script to run. Any others are left to the shell.
void add_here_documents(Instruction& step, const std::vector<HereDocument>& documents) {
  std::string& command = step.words.at(0);
  const HereDocument& first = documents.at(0);
  const bool is_alone = documents.size() == 1 && command.starts_with("<<") &&
                        split_words(command).size() == (first.marker.ends_with('<') ? 2 : 1);
  if (!is_alone) {
    for (const HereDocument& document : documents)
      command += cat('\n', document.body, document.name);
  } else if (const std::string script = first.content(); script.starts_with("#!")) {
    step.files = {{first.name, script}};
    step.words.clear();
  } else {
    command = script;
  }
}

void parse_env(Instruction& step, std::string_view rest) {
  if (rest.find_first_of(" \t") < rest.find('=')) {
    step.words = {std::string{take_word(rest)}};
    step.words.emplace_back(rest);
    return;
  }
  for (const std::string& word : split_words(rest)) {
    const size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos)
      throw Error(Code::invalid_argument, quote(word), " is not NAME=VALUE");
    step.words.insert(step.words.end(), {word.substr(0, equals), word.substr(equals + 1)});
  }
}

void parse_healthcheck(Instruction& step, std::string_view rest) {
  const HealthCheck check = dockerfile::parse_health_flags(rest);
  const std::string kind = to_lower(take_word(rest));
  if (kind == "none" && rest.empty()) return;
  if (kind != "cmd" || rest.empty())
    throw Error(Code::invalid_argument, "HEALTHCHECK takes NONE, or CMD and a command");
  step.health_check = check;
  parse_command(step, rest);
}

class DockerfileParser {
 public:
  DockerfileParser(const Environment& arguments, const std::string& context)
      : arguments_(arguments), context_(context) {}

  // Parses the line. If it starts a stage from another, also parses that one's ONBUILD lines.
  void parse(const Line& line) {
    try {
      parse_instruction(line);
    } catch (const Error& error) {
      throw Error(Code::invalid_argument, "Dockerfile line ", line.number, ": ", error.what());
    }
    for (const Line& trigger : std::exchange(due_triggers_, {})) {
      // Any number of stages may repeat the same lines, so the file's size does not bound these.
      constexpr size_t kMaxTriggeredBytes = size_t{1} << 20;
      triggered_bytes_ += trigger.text.size();
      for (const HereDocument& document : trigger.documents)
        triggered_bytes_ += document.body.size();
      if (triggered_bytes_ > kMaxTriggeredBytes)
        throw Error(Code::invalid_argument, "Dockerfile line ", line.number,
                    ": the ONBUILD lines that the stages run add up to more than 1 MiB");
      parse(trigger);
    }
  }

  // Throws if the stage `last`, or one that it needs, asks for something that we cannot do.
  void check_buildable(size_t last) const {
    std::set<size_t> needed{last};
    const auto need = [&](const std::optional<BaseImage>& image) {
      if (image && image->kind == BaseImage::Kind::stage) needed.insert(image->stage);
    };
    // A stage refers only to earlier ones.
    for (size_t index = last + 1; index-- > 0;) {
      if (!needed.contains(index)) continue;
      if (refusals_.contains(index)) throw Error(Code::invalid_argument, refusals_.at(index));
      need(stages[index].base);
      for (const Instruction& step : stages[index].instructions) {
        need(step.from);
        for (const RunMount& mount : step.mounts) need(mount.from);
      }
    }
  }

  std::vector<Stage> stages;

 private:
  // As with Docker, what a stage asks for matters only if the stage is built.
  void refuse_stage(const Line& line, const std::string& cause) {
    refusals_.try_emplace(stages.size() - 1, cat("Dockerfile line ", line.number, ": ", cause));
  }

  void parse_instruction(const Line& line) {
    std::string_view rest = line.text;
    const std::string_view written = take_word(rest);
    const std::string keyword = to_lower(written);
    if (rest.empty()) throw Error(Code::invalid_argument, quote(written), " needs arguments");
    if (keyword == "from") return from(rest, line);
    if (stages.empty() && keyword != "arg")
      throw Error(Code::invalid_argument, "only ARG may come before the first FROM");
    if (keyword == "onbuild") return add_trigger(line, rest);
    // These instructions only set Docker metadata, and do not change the image's files.
    for (const char* ignored : {"expose", "label", "maintainer", "stopsignal", "volume"}) {
      if (keyword == ignored) return;
    }
    const std::optional<Verb> verb = parse_enum<Verb>(keyword);
    if (!verb || verb == Verb::build_env || verb == Verb::apps)
      throw Error(Code::invalid_argument, "the instruction ", quote(written), " is not supported");
    Instruction step{.verb = *verb,
                     .label = cat("line ", line.number, ": ", trim(line.text)),
                     .number = ++count_};
    parse_arguments(step, rest, line);
    if (!stages.empty()) stages.back().instructions.push_back(std::move(step));
  }

  void parse_arguments(Instruction& step, std::string_view rest, const Line& line) {
    const std::string words = dockerfile::with_backslash_escapes(rest, line.escape);
    switch (step.verb) {
      case Verb::arg:
        return declare(step, words);
      case Verb::run:
        return run(step, rest, line);
      case Verb::copy:
      case Verb::add:
        return copy(step, rest, line);
      case Verb::env:
        return parse_env(step, words);
      case Verb::healthcheck:
        return parse_healthcheck(step, rest);
      case Verb::workdir:
      case Verb::user:
        step.words = {words};
        return;
      default:
        return parse_command(step, rest);
    }
  }

  void add_trigger(Line line, std::string_view instruction) {
    line.text = instruction;
    const std::string keyword = to_lower(take_word(instruction));
    if (keyword == "onbuild" || keyword == "from" || keyword == "maintainer")
      throw Error(Code::invalid_argument, "ONBUILD cannot hold ONBUILD, FROM or MAINTAINER");
    triggers_[stages.size() - 1].push_back(std::move(line));
  }

  BaseImage resolve_base(const std::string& name, size_t stages_before) const {
    constexpr std::string_view kTemplate = "template://";
    for (size_t index = 0; index < stages_before; ++index) {
      if (name == cat(index) || (!name.empty() && to_lower(name) == stages[index].name))
        return {BaseImage::Kind::stage, name, index};
    }
    if (name.starts_with(kTemplate))
      return {BaseImage::Kind::release, TemplateRef::parse(name.substr(kTemplate.size())).str()};
    return name == "scratch" ? BaseImage{}
                             : BaseImage{BaseImage::Kind::image, registry_source(name)};
  }

  // Resolves the `from` of a copy or a mount in the current stage.
  BaseImage resolve_source(const std::string& name) const {
    return resolve_base(name, stages.size() - 1);
  }

  void from(std::string_view rest, const Line& line) {
    // Each name of an image is compared with those of all earlier stages.
    constexpr size_t kMaxStagesInFile = 256;
    if (stages.size() == kMaxStagesInFile)
      throw Error(Code::invalid_argument, "a Dockerfile may have at most ", kMaxStagesInFile,
                  " stages");
    const Flags flags{rest, {"--platform"}, line.escape};
    const std::vector<std::string> words = split_words(rest);
    if (words.size() != 1 && (words.size() != 3 || to_lower(words[1]) != "as"))
      throw Error(Code::invalid_argument, "FROM takes IMAGE, or IMAGE AS NAME");
    stages.push_back({words.size() == 3 ? to_lower(words[2]) : "",
                      resolve_base(expand(words[0], globals_, budget_), stages.size())});
    if (const std::string platform = expand(flags.value("--platform"), globals_, budget_);
        !is_our_platform(platform))
      refuse_stage(line, cat("the platform ", quote(platform), " is not linux/amd64"));
    budget_.spend_copy_of(globals_);
    declared_ = globals_;
    if (const BaseImage& base = stages.back().base; base.kind == BaseImage::Kind::stage)
      due_triggers_ = triggers_[base.stage];
  }

  void declare(Instruction& step, std::string_view rest) {
    for (const std::string& word : split_words(rest)) {
      const std::string name = word.substr(0, word.find('='));
      std::string value;
      if (arguments_.contains(name)) {
        value = literal(arguments_.at(name));
      } else if (name != word) {
        value = word.substr(name.size() + 1);
      } else if (globals_.contains(name)) {
        value = literal(globals_.at(name));
      } else {
        continue;
      }
      Environment& scope = stages.empty() ? globals_ : declared_;
      try {
        scope[name] = expand(value, scope, budget_);
      } catch (const Error& error) {
        // ENV or the base image may set the variable, and only the stage's plan knows those.
        if (stages.empty() || !error.has_reason("unset")) throw;
        scope.erase(name);
      }
      step.words.insert(step.words.end(), {name, value});
    }
  }

  void run(Instruction& step, std::string_view rest, const Line& line) {
    const Flags flags{rest, {"--mount", "--network", "--security"}, line.escape};
    const std::string network = expand(flags.value("--network"), declared_, budget_);
    if (!network.empty() && network != "default" && network != "none")
      refuse_stage(line, cat("--network must be default or none, and not ", quote(network)));
    if (flags.has("--security") && flags.value("--security") != "sandbox")
      refuse_stage(line, "--security must be sandbox");
    step.is_offline = network == "none";
    for (const std::string& text : flags.all("--mount")) {
      RunMount mount = dockerfile::parse_mount(text, declared_, budget_);
      if (mount.from) mount.from = resolve_source(mount.from->name);
      if (mount.type == RunMount::Type::bind && !mount.from) step.upload = context_;
      if (mount.type == RunMount::Type::ssh && mount.is_required)
        refuse_stage(line, "a build has no SSH agent to mount: pass the key in a secret mount");
      // Like Docker without an agent, leave out an SSH mount that is not required.
      if (mount.type != RunMount::Type::ssh) step.mounts.push_back(std::move(mount));
    }
    parse_command(step, rest);
    if (!line.documents.empty()) add_here_documents(step, line.documents);
  }

  void copy(Instruction& step, std::string_view rest, const Line& line) {
    const Flags flags{rest,
                      {"--from", "--chown", "--chmod", "--link", "--exclude", "--parents",
                       "--checksum", "--unpack"},
                      line.escape};
    if (step.verb == Verb::copy && (flags.has("--checksum") || flags.has("--unpack")))
      throw Error(Code::invalid_argument, "--checksum and --unpack are flags of ADD");
    step.user = flags.value("--chown");
    step.mode = flags.value("--chmod");
    step.excludes = flags.all("--exclude");
    step.keeps_parents = flags.is_on("--parents");
    step.checksum = flags.value("--checksum");
    if (flags.has("--unpack")) step.unpacks = flags.is_on("--unpack");
    if (flags.has("--from"))
      step.from = resolve_source(expand(flags.value("--from"), declared_, budget_));

    if (const auto list = as_list(rest)) {
      for (const std::string& word : *list)
        step.words.push_back(dockerfile::with_backslash_escapes(word, line.escape));
    } else {
      step.words = split_words(dockerfile::with_backslash_escapes(rest, line.escape));
    }
    if (step.words.size() < 2)
      throw Error(Code::invalid_argument, "this needs a source and a destination");
    for (const HereDocument& document : line.documents) {
      const auto marker = std::find(step.words.begin(), step.words.end() - 1, document.marker);
      if (marker == step.words.end() - 1 || document.marker.ends_with('<'))
        throw Error(Code::invalid_argument, "a here-document must be a source, written as <<NAME");
      step.words.erase(marker);
      step.files.push_back({document.name, document.content(), !document.is_quoted});
    }
    if (!step.from && !std::all_of(step.words.begin(), step.words.end() - 1, is_http_url))
      step.upload = context_;
  }

  const Environment& arguments_;
  const std::string& context_;
  // The predefined ARGs, and those declared before the first FROM.
  Environment globals_{{"TARGETARCH", "amd64"},
                       {"TARGETOS", "linux"},
                       {"TARGETPLATFORM", "linux/amd64"},
                       {"TARGETVARIANT", ""},
                       {"BUILDARCH", "amd64"},
                       {"BUILDOS", "linux"},
                       {"BUILDPLATFORM", "linux/amd64"},
                       {"BUILDVARIANT", ""}};
  // `globals_`, and the ARGs declared so far in the current stage.
  Environment declared_;
  std::map<size_t, std::vector<Line>> triggers_;  // The ONBUILD lines of each stage, by its index.
  std::vector<Line> due_triggers_;
  std::map<size_t, std::string> refusals_;  // Why a stage cannot be built, by its index.
  BuildBudget budget_;
  size_t triggered_bytes_ = 0;
  int64_t count_ = 0;
};

}  // namespace

std::vector<Stage> parse_dockerfile(std::string_view text, const Environment& arguments,
                                    std::string_view target, const std::string& context) {
  DockerfileParser parser{arguments, context};
  for (const Line& line : dockerfile::split_lines(text)) parser.parse(line);
  std::vector<Stage>& stages = parser.stages;
  if (stages.empty()) throw Error(Code::invalid_argument, "the Dockerfile has no FROM");
  const auto last =
      target.empty() ? stages.end() - 1 : std::ranges::find(stages, to_lower(target), &Stage::name);
  if (last == stages.end())
    throw Error(Code::invalid_argument, "the Dockerfile has no stage ", quote(target));
  parser.check_buildable(last - stages.begin());
  stages.erase(last + 1, stages.end());
  return std::move(stages);
}

}  // namespace space

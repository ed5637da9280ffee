#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "model/recipe.hpp"
#include "model/words.hpp"

namespace space {

namespace {

using Verb = Instruction::Verb;

struct Line {
  size_t number = 0;
  std::string text;
};

// Joins lines that end in a backslash. Drops comments and blank lines, even between continued
// lines.
std::vector<Line> logical_lines(std::string_view text) {
  if (text.find('\0') != std::string::npos)
    throw Error(Code::invalid_argument,
                "the Dockerfile holds NUL bytes, as UTF-16 does: save it as UTF-8");
  std::vector<Line> lines;
  bool is_continued = false;
  text = without_bom(text);
  const char ending = text.find('\n') == std::string::npos ? '\r' : '\n';
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find(ending));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    if (lines.empty() && line.starts_with('#') && line.ends_with('`') &&
        to_lower(line).find("escape") != std::string::npos)
      throw Error(Code::invalid_argument, "Dockerfile line ", number,
                  ": the escape directive is not supported");
    if (line.empty() || trim(line).starts_with('#')) continue;
    if (!is_continued) lines.push_back({number});
    is_continued = line.ends_with('\\');
    lines.back().text += line.substr(0, line.size() - (is_continued ? 1 : 0));
  }
  return lines;
}

std::string_view take_word(std::string_view& text) {
  text = trim(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = trim(text.substr(word.size()));
  return word;
}

std::map<std::string, std::string> take_flags(std::string_view& text,
                                              std::initializer_list<std::string_view> known) {
  std::map<std::string, std::string> flags;
  while (text.starts_with("--")) {
    const std::string_view flag = take_word(text);
    const std::string name = to_lower(flag.substr(0, flag.find('=')));
    if (std::ranges::count(known, name) == 0)
      throw Error(Code::invalid_argument, "the flag ", quote(name), " is not supported");
    flags[name] = flag.substr(std::min(name.size() + 1, flag.size()));
  }
  return flags;
}

// Parses the exec form, which is a JSON list of strings. Returns nullopt for anything else, which
// is then shell form: `[ -e file ]` starts with a bracket too.
std::optional<std::vector<std::string>> as_list(std::string_view text) {
  try {
    if (text.starts_with('[')) return from_json<std::vector<std::string>>(parse_json(text, "it"));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): see above.
  }
  return std::nullopt;
}

void refuse_here_document(std::string_view text) {
  for (const std::string& word : split_words(text)) {
    if (word.starts_with("<<") && word.size() > 2 && word[2] != '<' &&
        !(word[2] >= '0' && word[2] <= '9'))
      throw Error(Code::invalid_argument, "here-documents are not supported");
  }
}

class DockerfileParser {
 public:
  DockerfileParser(const Environment& arguments, const std::string& context)
      : arguments_(arguments), context_(context) {}

  void parse_line(const Line& line) {
    std::string_view rest = line.text;
    const std::string_view written = take_word(rest);
    const std::string keyword = to_lower(written);
    if (rest.empty()) throw Error(Code::invalid_argument, quote(written), " needs arguments");
    if (keyword == "from") return from(rest);
    if (stages.empty() && keyword != "arg")
      throw Error(Code::invalid_argument, "only ARG may come before the first FROM");
    // These instructions only set Docker metadata, and do not change the image's files.
    for (const char* ignored : {"expose", "label", "maintainer", "stopsignal", "volume"}) {
      if (keyword == ignored) return;
    }
    Instruction step{.label = cat("line ", line.number, ": ", trim(line.text)), .number = ++count_};
    if (keyword == "arg") return declare(std::move(step), rest);
    static const std::map<std::string, Verb> kVerbs{
        {"run", Verb::run},         {"copy", Verb::copy},
        {"add", Verb::add},         {"env", Verb::env},
        {"workdir", Verb::workdir}, {"user", Verb::user},
        {"cmd", Verb::cmd},         {"entrypoint", Verb::entrypoint},
        {"shell", Verb::shell}};
    if (!kVerbs.contains(keyword))
      throw Error(Code::invalid_argument, "the instruction ", quote(written), " is not supported");
    step.verb = kVerbs.at(keyword);
    switch (step.verb) {
      case Verb::copy:
      case Verb::add:
        copy(step, rest);
        break;
      case Verb::env:
        env(step, rest);
        break;
      case Verb::workdir:
      case Verb::user:
        step.words = {std::string{rest}};
        break;
      default:
        command(step, rest);
    }
    stages.back().instructions.push_back(std::move(step));
  }

  std::vector<Stage> stages;

 private:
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

  void from(std::string_view rest) {
    if (const std::string platform =
            expand(take_flags(rest, {"--platform"})["--platform"], globals_);
        !platform.empty() && !platform.starts_with("linux/amd64"))
      throw Error(Code::invalid_argument, "the platform ", quote(platform), " is not linux/amd64");
    const std::vector<std::string> words = split_words(rest);
    if (words.size() != 1 && (words.size() != 3 || to_lower(words[1]) != "as"))
      throw Error(Code::invalid_argument, "FROM takes IMAGE, or IMAGE AS NAME");
    stages.push_back({words.size() == 3 ? to_lower(words[2]) : "",
                      resolve_base(expand(words[0], globals_), stages.size())});
    declared_ = globals_;
  }

  void declare(Instruction step, std::string_view rest) {
    step.verb = Verb::arg;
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
      scope[name] = expand(value, scope);
      step.words.insert(step.words.end(), {name, value});
    }
    if (!stages.empty()) stages.back().instructions.push_back(std::move(step));
  }

  static void command(Instruction& step, std::string_view rest) {
    if (step.verb == Verb::run) take_flags(rest, {});
    const auto list = as_list(rest);
    if (!list) refuse_here_document(rest);
    step.in_shell = !list;
    step.words = list.value_or(std::vector{std::string{rest}});
    if ((step.verb == Verb::shell && !list) ||
        (step.words.empty() && (step.verb == Verb::run || step.verb == Verb::shell)))
      throw Error(Code::invalid_argument, R"(this needs a list such as ["/bin/bash", "-c"])");
  }

  static void env(Instruction& step, std::string_view rest) {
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

  void copy(Instruction& step, std::string_view rest) const {
    auto flags = take_flags(rest, {"--from", "--chown", "--chmod", "--link"});
    refuse_here_document(rest);
    step.words = as_list(rest).value_or(split_words(rest));
    if (step.words.size() < 2)
      throw Error(Code::invalid_argument, "this needs a source and a destination");
    for (const std::string& word : step.words) {
      if (word.find("://") != std::string::npos || word.starts_with("git@"))
        throw Error(Code::invalid_argument, "only local files can be added: fetch ", quote(word),
                    " with RUN");
    }
    step.user = flags["--chown"];
    step.mode = flags["--chmod"];
    step.upload = context_;
    if (flags.contains("--from"))
      step.from = resolve_base(expand(flags["--from"], declared_), stages.size() - 1);
  }

  const Environment& arguments_;
  const std::string& context_;
  // The predefined ARGs, and those declared before the first FROM.
  Environment globals_{{"TARGETARCH", "amd64"},
                       {"TARGETOS", "linux"},
                       {"TARGETPLATFORM", "linux/amd64"},
                       {"BUILDPLATFORM", "linux/amd64"}};
  // `globals_`, and the ARGs declared so far in the current stage.
  Environment declared_;
  int64_t count_ = 0;
};

}  // namespace

std::vector<Stage> parse_dockerfile(std::string_view text, const Environment& arguments,
                                    std::string_view target, const std::string& context) {
  DockerfileParser parser{arguments, context};
  for (const Line& line : logical_lines(text)) {
    try {
      parser.parse_line(line);
    } catch (const Error& error) {
      throw Error(Code::invalid_argument, "Dockerfile line ", line.number, ": ", error.what());
    }
  }
  std::vector<Stage>& stages = parser.stages;
  if (stages.empty()) throw Error(Code::invalid_argument, "the Dockerfile has no FROM");
  if (target.empty()) return std::move(stages);
  const auto last = std::ranges::find(stages, to_lower(target), &Stage::name);
  if (last == stages.end())
    throw Error(Code::invalid_argument, "the Dockerfile has no stage ", quote(target));
  return {stages.begin(), last + 1};
}

}  // namespace space

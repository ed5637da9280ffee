#include "model/dockerfile_flags.hpp"

#include <algorithm>

#include "model/dockerfile_lines.hpp"
#include "model/words.hpp"

namespace space::dockerfile {

namespace {

bool parse_switch(std::string_view name, std::string_view value) {
  const std::string lower = to_lower(value);
  if (lower.empty() || lower == "true" || lower == "1") return true;
  if (lower == "false" || lower == "0") return false;
  throw Error(Code::invalid_argument, quote(name), " must be true or false, and not ",
              quote(value));
}

// Parses a duration as Go writes it, such as 0, 500ms or 1m30s.
Duration parse_go_duration(std::string_view name, const std::string& text) {
  static const std::map<std::string_view, double> kMicroseconds{
      {"ns", 1e-3}, {"us", 1}, {"ms", 1e3}, {"s", 1e6}, {"m", 60e6}, {"h", 3600e6}};
  constexpr std::string_view kDigits = "0123456789.";
  constexpr double kMax = 1e15;
  double total = 0;
  for (std::string_view rest = text == "0" ? std::string_view{} : text; !rest.empty();) {
    const std::string number{rest.substr(0, rest.find_first_not_of(kDigits))};
    rest.remove_prefix(number.size());
    const std::string_view unit = rest.substr(0, rest.find_first_of(kDigits));
    rest.remove_prefix(unit.size());
    if (number.empty() || !kMicroseconds.contains(unit))
      throw Error(Code::invalid_argument, name, " needs a time such as 30s or 1m30s, and not ",
                  quote(text));
    total += std::strtod(number.c_str(), nullptr) * kMicroseconds.at(unit);
  }
  return Duration{static_cast<int64_t>(std::min(total, kMax))};
}

// Returns the options of a mount by name. Each has several spellings, and one of them is returned.
Environment mount_options(std::string text) {
  static const Environment kSynonyms{{"dst", "target"},
                                     {"destination", "target"},
                                     {"src", "source"},
                                     {"readonly", "ro"},
                                     {"readwrite", "rw"}};
  std::erase_if(text, [](char c) { return c == '"' || c == '\''; });
  Environment options;
  for (const std::string_view option : split(text, ',')) {
    const std::string name = to_lower(option.substr(0, option.find('=')));
    options[kSynonyms.contains(name) ? kSynonyms.at(name) : name] =
        option.substr(std::min(name.size() + 1, option.size()));
  }
  return options;
}

void check_mount_options(RunMount::Type type, const Environment& options) {
  using Type = RunMount::Type;
  static const std::map<Type, std::vector<std::string_view>> kOptions{
      {Type::bind, {"from", "source"}},
      {Type::cache, {"id", "sharing", "from", "source", "mode", "uid", "gid"}},
      {Type::tmpfs, {"size"}},
      {Type::secret, {"id", "source", "env", "required", "mode", "uid", "gid"}},
      {Type::ssh, {"id", "required", "mode", "uid", "gid"}}};
  for (const auto& [name, value] : options) {
    const bool is_common = name == "type" || name == "target" || name == "ro" || name == "rw";
    if (!is_common && std::ranges::count(kOptions.at(type), name) == 0)
      throw Error(Code::invalid_argument, "a ", name_of(type), " mount has no option ",
                  quote(name));
  }
}

}  // namespace

Flags::Flags(std::string_view& text, std::initializer_list<std::string_view> known, char escape) {
  while (text.starts_with("--")) {
    const std::string_view flag = first_word(text);
    text = trim(text.substr(flag.size()));
    const std::string name = to_lower(flag.substr(0, flag.find('=')));
    if (name == "--") break;
    if (std::ranges::count(known, name) == 0)
      throw Error(Code::invalid_argument, "the flag ", quote(name), " is not supported");
    values_[name].push_back(
        with_backslash_escapes(flag.substr(std::min(name.size() + 1, flag.size())), escape));
  }
}

std::vector<std::string> Flags::all(const std::string& name) const {
  return has(name) ? values_.at(name) : std::vector<std::string>{};
}

std::string Flags::value(const std::string& name) const {
  return has(name) ? values_.at(name).back() : "";
}

bool Flags::is_on(const std::string& name) const {
  return has(name) && parse_switch(name, value(name));
}

RunMount parse_mount(std::string_view text, const Environment& variables, BuildBudget& budget) {
  using Type = RunMount::Type;
  const Environment options = mount_options(std::string{text});
  const auto word = [&](const char* name) {
    return options.contains(name) ? options.at(name) : "";
  };
  const auto value = [&](const char* name) { return expand(word(name), variables, budget); };
  const auto is_on = [&](const char* name) {
    return options.contains(name) && parse_switch(name, value(name));
  };

  const auto type =
      options.contains("type") ? parse_enum<Type>(to_lower(value("type"))) : Type::bind;
  if (!type)
    throw Error(Code::invalid_argument, "the mount type ", quote(word("type")),
                " is not bind, cache, secret, ssh or tmpfs");
  check_mount_options(*type, options);
  if (const std::string sharing = to_lower(value("sharing"));
      !sharing.empty() && sharing != "shared" && sharing != "locked" && sharing != "private")
    throw Error(Code::invalid_argument, "sharing must be shared, locked or private, and not ",
                quote(sharing));

  RunMount mount{.type = *type,
                 .target = word("target"),
                 .source = word("source"),
                 .id = word("id"),
                 .variable = word("env"),
                 .mode = word("mode"),
                 .uid = word("uid"),
                 .gid = word("gid"),
                 .size = word("size"),
                 .is_read_only = *type == Type::bind,
                 .is_required = is_on("required")};
  if (options.contains("rw")) mount.is_read_only = !is_on("rw");
  if (options.contains("ro")) mount.is_read_only = is_on("ro");
  if (!value("from").empty()) mount.from = {.name = value("from")};
  if (*type == Type::secret && mount.id.empty()) mount.id = std::exchange(mount.source, {});
  if (*type == Type::secret && mount.id.empty() && mount.target.empty())
    throw Error(Code::invalid_argument, "a secret mount needs an id or a target");
  if (*type != Type::secret && *type != Type::ssh && mount.target.empty())
    throw Error(Code::invalid_argument, "a ", name_of(*type), " mount needs a target");
  return mount;
}

HealthCheck parse_health_flags(std::string_view& text) {
  const Flags flags{
      text, {"--interval", "--timeout", "--start-period", "--start-interval", "--retries"}, '\\'};
  std::map<std::string, Duration> times;
  for (const char* name : {"--interval", "--timeout", "--start-period", "--start-interval"})
    times[name] = parse_go_duration(name, expand(flags.value(name), {}));
  const auto retries =
      flags.has("--retries") ? parse_number<uint16_t>(expand(flags.value("--retries"), {})) : 0;
  if (!retries)
    throw Error(Code::invalid_argument, "--retries needs a number, and not ",
                quote(flags.value("--retries")));
  return {.start_period = times["--start-period"],
          .interval = times["--interval"],
          .retries = *retries};
}

}  // namespace space::dockerfile

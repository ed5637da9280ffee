#include "guest/docker/runc_wrapper.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <span>

#include "base/defer.hpp"
#include "base/json.hpp"
#include "guest/docker/daemon.hpp"
#include "guest/docker/layout.hpp"
#include "guest/interception.hpp"
#include "guest/trust.hpp"

namespace space::guest::docker {
namespace {

using Arguments = std::vector<std::string>;

// The verb of the hook that runs when a container has stopped. runc itself has no such verb.
constexpr const char* kCleanUpVerb = "take-back-trust";

// Returns the argument that follows `option`, or "" if there is none.
std::string value_of(const Arguments& arguments, std::string_view option) {
  const auto found = std::ranges::find(arguments, option);
  return arguments.end() - found > 1 ? found[1] : "";
}

// Runs `work` with `root` as "/", so that the image's links cannot lead out of it. A failure, as on
// a full disk, is ignored: the container may well have no need of the certificate.
template <class Work>
void in_root(const std::string& root, const Work& work) {
  const Fd outside = open_file("/", O_PATH);
  const Fd current = open_file(".", O_PATH);
  if (::chroot(root.c_str()) < 0) return;
  const Defer leave{[&] {
    if (::fchdir(outside.get()) < 0 || ::chroot(".") < 0 || ::fchdir(current.get()) < 0)
      std::abort();
  }};
  try {
    work();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

// Where a container finds the sandbox's trust folder. /dev is never part of an image.
constexpr const char* kTrustMount = "/dev/.trust";

using Variables = std::map<std::string, std::string>;

// These two read and write the variables of a process of the OCI runtime spec.
Variables variables_of(const json::value& process) {
  Variables variables;
  if (const json::value* env = process.as_object().if_contains("env");
      env != nullptr && env->is_array()) {
    for (const json::value& entry : env->get_array()) {
      const std::string_view text = entry.as_string();
      const size_t equals = text.find('=');
      if (equals != std::string::npos)
        variables[cat(text.substr(0, equals))] = text.substr(equals + 1);
    }
  }
  return variables;
}

void set_variables(json::value& process, const Variables& variables) {
  json::array& env = process.as_object()["env"].emplace_array();
  for (const auto& [name, value] : variables) env.emplace_back(cat(name, '=', value));
}

// Makes the container in `root` trust the certificate. Returns `root`, followed by the files and
// folders that had to be created for that, each before its parent.
Arguments lend_trust(const std::string& root, json::value& process) {
  const std::string anchor = read_file(anchor_file());
  const std::string sandbox_roots = read_file_or_empty(ca_bundle_path());
  const bool intercepts = is_intercepted();
  Variables variables = variables_of(process);
  Arguments loan{root};
  in_root(root, [&] {
    const fs::path bundle = ca_bundle_path();
    for (fs::path path : {bundle, fs::path{trust_anchor_path()}.parent_path()}) {
      for (; !fs::exists(fs::symlink_status(path)); path = path.parent_path()) loan.push_back(path);
    }
    // The variables below would otherwise leave an image with no bundle trusting nothing else.
    if (!fs::exists(bundle)) {
      make_folder(bundle.parent_path());
      write_file(bundle, sandbox_roots);
    }
    install_trust_anchor(anchor);
    for (const auto& [name, value] : trust_variables()) variables.emplace(name, value);
    if (intercepts) add_trust_variables(variables, bundle, kTrustMount);
  });
  set_variables(process, variables);
  return loan;
}

void take_back_trust(std::span<const std::string> loan) {
  const std::string anchor = read_file(anchor_file());
  const std::string as_lent = cat(read_file_or_empty(ca_bundle_path()), '\n', anchor);
  in_root(loan[0], [&] {
    // The container may have installed a bundle of its own in place of the one that we created.
    const bool is_ours = read_file_or_empty(ca_bundle_path()) == as_lent;
    remove_trust_anchor(anchor);
    for (const std::string& created : loan.subspan(1)) {
      if (::rmdir(created.c_str()) < 0 && errno == ENOTDIR && is_ours) ::unlink(created.c_str());
    }
  });
}

json::value read_spec(const fs::path& file) { return parse_json(read_file(file), file.native()); }

// `docker exec` and health checks bring their own variables, so they need the container's again.
void prepare_exec(const fs::path& bundle, const fs::path& process_file) {
  const json::value spec = read_spec(bundle / "config.json");
  json::value process = read_spec(process_file);
  Variables variables = variables_of(process);
  for (const auto& [name, value] : variables_of(spec.at("process"))) {
    if (name == kJavaOptionsVariable || std::ranges::count(kRootsVariables, name) > 0)
      variables.emplace(name, value);
  }
  set_variables(process, variables);
  write_file(process_file, to_text(process));
}

// A container is cleaned up by a hook. BuildKit would run that too late, when it has already saved
// the step's files, so there the caller cleans up.
enum class CleanUp : uint8_t { by_hook, by_caller };

Arguments prepare_container(const fs::path& bundle, CleanUp clean_up) {
  json::value spec = read_spec(bundle / "config.json");
  Arguments loan =
      lend_trust(bundle / spec.at("root").at("path").as_string().c_str(), spec.at("process"));
  if (is_intercepted())
    spec.at("mounts").as_array().push_back(json::object{{"type", "bind"},
                                                        {"source", trust_folder().native()},
                                                        {"destination", kTrustMount},
                                                        {"options", json::array{"bind", "ro"}}});
  if (clean_up == CleanUp::by_hook) {
    json::array argv{"runc", kCleanUpVerb};
    for (const std::string& word : loan) argv.emplace_back(word);
    json::value& hooks = spec.as_object()["hooks"];
    json::value& after =
        (hooks.is_object() ? hooks.get_object() : hooks.emplace_object())["poststop"];
    (after.is_array() ? after.get_array() : after.emplace_array())
        .push_back(json::object{{"path", protocol::kAgentPath}, {"args", std::move(argv)}});
  }
  write_file(bundle / "config.json", to_text(spec));
  return loan;
}

int run_and_wait(const Arguments& arguments) {
  const pid_t child = check(::fork(), "start runc");
  if (child == 0) exec_wrapped("runc", arguments);
  int status = 0;
  check(::waitpid(child, &status, 0), "wait for runc");
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

int runc_main(Arguments arguments) {
  if (arguments.size() > 2 && arguments[1] == kCleanUpVerb) {
    take_back_trust(std::span{arguments}.subspan(2));
    return 0;
  }
  // gVisor has no device filters, which runc otherwise insists on. Its guest has no real devices.
  if (fs::exists(gvisor_mark())) arguments.insert(arguments.begin() + 1, "--rootless=true");
  if (fs::is_empty(anchor_file())) exec_wrapped("runc", std::move(arguments));
  const auto has = [&](const char* verb) { return std::ranges::count(arguments, verb) > 0; };
  const std::string bundle = value_of(arguments, "--bundle");
  if (!bundle.empty() && has("run")) {
    const Arguments loan = prepare_container(bundle, CleanUp::by_caller);
    const int status = run_and_wait(arguments);
    take_back_trust(loan);
    return status;
  }
  if (!bundle.empty() && has("create")) prepare_container(bundle, CleanUp::by_hook);
  // containerd keeps a process's pid file in its container's bundle.
  if (const fs::path pid_file = value_of(arguments, "--pid-file"); has("exec") && !pid_file.empty())
    prepare_exec(pid_file.parent_path(), value_of(arguments, "--process"));
  exec_wrapped("runc", std::move(arguments));
}

}  // namespace space::guest::docker

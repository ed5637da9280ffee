// Plans the step of a RUN, with its mounts. What a mount shows is first put somewhere in the
// agent's folder, and then bound to its target.
#include "base/crypto.hpp"
#include "model/words.hpp"
#include "node/builds/build_guest.hpp"
#include "node/builds/plan.hpp"
#include "node/machines/guest_command.hpp"
#include "tar/tar.hpp"

namespace space::node {

namespace {

// Each cache is a drive, and Firecracker has interrupts for only so many devices.
constexpr size_t kMaxCachesPerStep = 8;

// Returns the mount's owner as UID:GID.
std::string mount_owner(const RunMount& mount) {
  const auto number = [](const std::string& id) {
    if (const auto parsed = id.empty() ? 0 : parse_number<int32_t>(id); parsed >= 0) return *parsed;
    throw Error(Code::invalid_argument, "a mount's uid and gid are numbers, unlike ", quote(id));
  };
  return cat(number(mount.uid), ':', number(mount.gid));
}

std::string mount_mode(const RunMount& mount, const char* fallback) {
  const size_t zeros = mount.mode.size() > 4 && mount.mode[0] == '0' ? 1 : 0;
  if (mount.mode.size() > 4 + zeros ||
      mount.mode.find_first_not_of("01234567") != std::string::npos)
    throw Error(Code::invalid_argument, "a mount's mode is an octal number, unlike ",
                quote(mount.mode));
  return mount.mode.empty() ? fallback : mount.mode.substr(zeros);
}

// Turns a size such as 64m or 1GiB into an option of tmpfs.
std::string tmpfs_size_option(const std::string& size) {
  if (size.empty()) return {};
  const size_t digits = std::min(size.find_first_not_of("0123456789"), size.size());
  const std::string unit = to_lower(size.substr(digits));
  const std::string scale = unit.find_first_of("kmgt") == 0 ? unit.substr(0, 1) : "";
  if (digits == 0 || (unit != scale && unit != scale + 'b' && unit != scale + "ib"))
    throw Error(Code::invalid_argument, "the size ", quote(size), " is not one such as 64m");
  return cat("size=", size.substr(0, digits), scale);
}

class RunPlanner {
 public:
  RunPlanner(const Instruction& instruction, const StagePlan& stage, SourceFinder& finder,
             const Environment& secrets, BuildBudget& budget)
      : instruction_(instruction),
        stage_(stage),
        finder_(finder),
        secrets_(secrets),
        budget_(budget) {}

  Task<BuildStep> plan() {
    step_.secrets = instruction_.secrets;
    step_.is_offline = instruction_.is_offline;
    for (const RunMount& mount : instruction_.mounts) co_await add(expanded(mount));
    if (!mounts_.empty()) {
      protocol::ProcessSpec mount_all = packer_command({"mount"});
      for (const auto& [target, arguments] : mounts_)
        std::ranges::copy(arguments, std::back_inserter(mount_all.argv));
      step_.setup.push_back({std::move(mount_all)});
    }
    protocol::ProcessSpec process{
        .argv = stage_.command(instruction_),
        .env = variables_of(variables_),
        .cwd = stage_.config.workdir,
        .user = instruction_.user.empty() ? stage_.config.user : instruction_.user};
    for (const InlineFile& script : instruction_.files)
      process.argv.push_back(add_file(script.text, sha256_hex(script.text), "", "755"));
    step_.commands.push_back({std::move(process)});
    co_return std::move(step_);
  }

 private:
  RunMount expanded(RunMount mount) const {
    for (std::string* word : {&mount.target, &mount.source, &mount.id, &mount.variable, &mount.mode,
                              &mount.uid, &mount.gid, &mount.size})
      *word = expand(*word, variables_, budget_);
    return mount;
  }

  Task<> add(RunMount mount) {
    if (mount.type == RunMount::Type::bind) co_await add_bind(mount);
    if (mount.type == RunMount::Type::cache) co_await add_cache(mount);
    if (mount.type == RunMount::Type::secret) add_secret(mount);
    if (mount.type == RunMount::Type::tmpfs) attach("tmpfs", tmpfs_size_option(mount.size), mount);
  }

  Task<FileSource> files_of(const RunMount& mount, const std::string& whole_as = {}) {
    return finder_.select({.from = mount.from,
                           .upload = instruction_.upload,
                           .sources = {'/' + mount.source},
                           .whole_as = whole_as});
  }

  // The files are a copy on a disk that is thrown away, so writes to them are too.
  Task<> add_bind(const RunMount& mount) {
    // A copy leaves out the source folder itself, whose owner and mode a mount has to show.
    const std::string name = mount.from ? "source" : "";
    FileSource files = co_await files_of(mount, name);
    const std::string copy = cat(BuildStep::bind_disk_path(), '/', step_.setup.size());
    step_.setup.push_back({packer_command({"place", copy, "", ""}), std::move(files)});
    step_.needs_bind_disk = true;
    attach("bind", name.empty() ? copy : cat(copy, '/', name), mount);
  }

  Task<> add_cache(const RunMount& mount) {
    std::optional<FileSource> seed;
    if (mount.from) seed = co_await files_of(mount);
    const std::string owner = mount_owner(mount);
    const std::string mode = mount_mode(mount, "755");
    const std::string id = mount.id.empty() ? target_of(mount) : mount.id;
    const std::string name =
        sha256_hex(cat(owner, ' ', mode, ' ', seed ? seed->digest : "", ' ', id));
    step_.caches.insert(name);
    if (step_.caches.size() > kMaxCachesPerStep)
      throw Error(Code::invalid_argument, "a step can mount at most ", kMaxCachesPerStep,
                  " caches");
    const std::string folder = BuildStep::cache_disk_path(name) + "/files";
    step_.setup.push_back({packer_command({"cache", folder, owner, mode}), std::move(seed)});
    attach("bind", folder, mount);
  }

  void add_secret(RunMount mount) {
    const std::string id = mount.id.empty() ? fs::path{mount.target}.filename().native() : mount.id;
    const auto found = secrets_.find(id);
    if (found == secrets_.end() && mount.is_required)
      throw Error(Code::invalid_argument, "the secret ", quote(id),
                  " is required: pass it with --secret");
    if (found == secrets_.end()) return;
    budget_.spend_bytes(found->second.size());
    if (!mount.variable.empty()) {
      if (found->second.find('\0') != std::string::npos)
        throw Error(Code::invalid_argument, "the secret ", quote(id),
                    " holds a NUL byte, which a variable cannot");
      step_.secrets[mount.variable] = found->second;
      step_.secret_ids[mount.variable] = id;
      if (mount.target.empty()) return;
    }
    if (mount.target.empty()) mount.target = "/run/secrets" / fs::path{id}.filename();
    mount.is_read_only = true;
    attach("bind", add_file(found->second, id, mount_owner(mount), mount_mode(mount, "400")),
           mount);
  }

  // Puts a file in the guest's memory, and returns its path.
  std::string add_file(const std::string& content, const std::string& digest,
                       const std::string& owner, const std::string& mode) {
    std::string path = cat(protocol::agent_file("file-"), step_.setup.size());
    step_.setup.push_back({packer_command({"place", path, owner, mode}),
                           FileSource{FileSource::FromMemory{"file", content}, digest}});
    return path;
  }

  std::string target_of(const RunMount& mount) const {
    const std::string name =
        tar::clean_name((fs::path{stage_.config.workdir} / mount.target).native());
    if (name.empty()) throw Error(Code::invalid_argument, "a mount's target cannot be /");
    return '/' + name;
  }

  void attach(const char* type, const std::string& source, const RunMount& mount) {
    const std::string target = target_of(mount);
    mounts_[target] = {type, source, target, mount.is_read_only ? "ro" : "rw"};
  }

  const Instruction& instruction_;
  const StagePlan& stage_;
  SourceFinder& finder_;
  const Environment& secrets_;
  BuildBudget& budget_;
  const Environment variables_ = stage_.variables();
  BuildStep step_;
  // The packer's arguments for each mount. They are sorted by target, so that a mount comes before
  // those inside it.
  std::map<std::string, std::vector<std::string>> mounts_;
};

}  // namespace

Task<BuildStep> plan_run(const Instruction& instruction, const StagePlan& stage,
                         SourceFinder& finder, const Environment& secrets, BuildBudget& budget) {
  RunPlanner planner{instruction, stage, finder, secrets, budget};
  co_return co_await planner.plan();
}

}  // namespace space::node

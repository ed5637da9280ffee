#pragma once

#include <functional>
#include <vector>

#include "node/builds/build_env.hpp"

namespace space::node {

// Returns the process that runs space-packer with these arguments. See packer/main.cpp.
protocol::ProcessSpec packer_command(std::initializer_list<std::string> arguments);
bool is_packer_command(const protocol::ProcessSpec& process);

// Returns the image with no files, which FROM scratch starts from.
Task<LayerStack> empty_stack(const BuildEnv& build_env, const OrgId& org);

// A guest that is booted on an image and an empty disk, for one piece of a build's work.
class BuildGuest {
 public:
  struct Options {
    // The user who will run the image's own programs, and may use sudo. If there is none, the agent
    // adds nothing to the image.
    std::optional<std::string> user;
    BuildSession::Network network = BuildSession::Network::none;
    std::vector<runtime::Drive> drives;
  };
  using Work = std::function<Task<>(BuildGuest&)>;

  // Boots a guest, runs `work`, and destroys the guest.
  static Task<> with(const BuildEnv& build_env, BuildSession& session, LayerStack stack,
                     Options options, Work work);

  // Runs a process, and throws unless it succeeds. `input` is the path of its standard input, if it
  // has one. Its standard output goes to `output` if that is given, and else to the build's log.
  Task<> run(protocol::ProcessSpec process, fs::path input = {}, const Fd* output = nullptr);
  // Opens a call to the guest's agent.
  Task<std::unique_ptr<guest_client::GuestCall>> call();

  // Notes the changes that the guest has made to its image so far, for `commit` to leave out.
  Task<> record_baseline();
  // Ends the guest, and applies its changes since the baseline to the image file `image`.
  Task<> commit(fs::path image);

 private:
  BuildGuest(const BuildEnv& build_env, BuildSession& session)
      : build_env_(build_env), session_(session) {}

  Task<> boot_and_work(const LayerStack& stack, const Options& options, const Work& work);
  Task<> install_packer();
  Task<> flush_drives();
  Task<> save_output(std::string_view bytes, const Fd& file);
  Task<> commit_from_vm(const fs::path& image);
  Task<> commit_from_host(const fs::path& image);

  const BuildEnv& build_env_;
  BuildSession& session_;
  MachineTable& table_ = build_env_.core.table;
  const runtime::Traits traits_ = build_env_.runtime.traits();
  const SandboxId id_ = SandboxId::generate();
  std::string packer_path_;  // Empty until the guest has the packer.
  bool runs_only_packer_ = false;
  bool has_drives_ = false;
  std::string baseline_;  // A VM keeps its own.
};

}  // namespace space::node

#include "node/builds/build_guest.hpp"

#include <array>

#include "base/crypto.hpp"
#include "base/stoppable.hpp"
#include "gateway/relay/secret_redactor.hpp"
#include "node/builds/host_overlay.hpp"
#include "node/builds/image_file.hpp"
#include "node/machines/guest_command.hpp"
#include "node/machines/output_tail.hpp"

namespace space::node {

namespace {

constexpr const char* kPackerPath = "/.space/space-packer";

// Copies a process's output to the build's log, with the build's secrets masked.
class StepOutput {
 public:
  explicit StepOutput(BuildSession& session) : session_(session) {
    std::vector<std::string> values;
    for (const auto& [id, value] : session.secrets) {
      // A shell drops the line break that ends a secret's file.
      if (!trim(value).empty()) values.emplace_back(trim(value));
    }
    redactors_.fill(gateway::SecretRedactor{values});
  }

  Task<> add(protocol::Output output) {
    show(redactors_[output.source == protocol::Source::out ? 0 : 1].feed(output.data, false));
    co_return;
  }

  // Returns the end of the output.
  std::string finish() {
    for (gateway::SecretRedactor& redactor : redactors_) show(redactor.feed({}, true));
    return tail_;
  }

 private:
  void show(std::string_view text) {
    session_.show(text);
    add_output_tail(tail_, text);
  }

  BuildSession& session_;
  std::array<gateway::SecretRedactor, 2> redactors_;  // For standard output and standard error.
  std::string tail_;
};

std::string describe_step_failure(const protocol::Exited& exit, const Size& size) {
  if (exit.cause == protocol::Cause::out_of_memory)
    return cat("ran out of the build's ", size.memory_mib, " MiB of memory");
  return exit.signal == 0 ? cat("exited with code ", int{exit.exit_code})
                          : cat("was killed by signal ", int{exit.signal});
}

void apply_step_layer(const fs::path& image, const Fd& layer, const ImageLimits& limits,
                      const std::stop_token& stop) {
  tar::Reader reader{layer.get()};
  SizeCounter counter{limits, "the image"};
  counter.count_layers_of(image);
  apply_layer(image, reader, counter, stop);
}

Task<> in_turn(Task<> first, Task<> second) {
  co_await std::move(first);
  co_await std::move(second);
}

}  // namespace

protocol::ProcessSpec packer_command(std::initializer_list<std::string> arguments) {
  protocol::ProcessSpec process{.argv = {kPackerPath}, .cwd = "/", .user = "root"};
  process.argv.insert(process.argv.end(), arguments);
  return process;
}

bool is_packer_command(const protocol::ProcessSpec& process) {
  return process.argv.at(0) == kPackerPath;
}

Task<LayerStack> empty_stack(const BuildEnv& build_env, const OrgId& org) {
  return build_env.images.add_layer(
      org, std::nullopt, sha256_hex(cat(org, " scratch")), [&build_env](fs::path image) {
        return offload([&build_env, image = std::move(image)] {
          apply_step_layer(image, open_file("/dev/null", O_RDONLY), build_env.limits, {});
        });
      });
}

Task<> BuildGuest::with(const BuildEnv& build_env, BuildSession& session, LayerStack stack,
                        Options options, Work work) {
  BuildGuest guest{build_env, session};
  co_await session.with_network(
      guest.id_, options.network,
      finally(guest.boot_and_work(stack, options, work), guest.table_.destroy(guest.id_)));
}

Task<> BuildGuest::boot_and_work(const LayerStack& stack, const Options& options,
                                 const Work& work) {
  BootRequest request{.id = id_,
                      .size = session_.size,
                      .image = stack.image(),
                      .drives = options.drives,
                      .only_inspects = !options.user};
  request.image.user = options.user.value_or("root");
  runs_only_packer_ = !options.user;
  has_drives_ = !options.drives.empty();
  co_await build_env_.core.launcher.create(build_env_.runtime, std::move(request));
  co_await work(*this);
}

Task<std::unique_ptr<guest_client::GuestCall>> BuildGuest::call() { return table_.call(id_); }

Task<> BuildGuest::install_packer() {
  const auto agent = co_await call();
  const protocol::WriteFile write{.place = {"root", kPackerPath}, .mode = 0755};
  co_await agent->send(write);
  co_await agent->expect<protocol::Proceed>();
  for (size_t at = 0; at < build_env_.packer.size(); at += protocol::kDataBytes)
    co_await agent->send_data(build_env_.packer.substr(at, protocol::kDataBytes));
  co_await agent->ask(protocol::Ok{});
  packer_path_ = kPackerPath;
}

Task<> BuildGuest::run(protocol::ProcessSpec process, fs::path input, const Fd* output) {
  if (is_packer_command(process)) {
    if (packer_path_.empty()) co_await install_packer();
    process.argv[0] = packer_path_;
  }
  StepOutput log{session_};
  const OutputHandler handle = [&](protocol::Output piece) {
    const bool is_saved = output != nullptr && piece.source == protocol::Source::out;
    return is_saved ? save_output(piece.data, *output) : log.add(piece);
  };
  const Fd input_file = input.empty() ? Fd{} : open_file(input, O_RDONLY);
  const protocol::Exited exit =
      co_await run_in_guest(table_, id_, std::move(process), handle, input_file.get());
  const std::string tail = log.finish();
  if (exit.cause == protocol::Cause::exit && exit.exit_code == 0) co_return;
  // As with Docker, a cache keeps what a failed step has put there.
  co_await flush_drives();
  throw Error(Code::failed_precondition, "it ", describe_step_failure(exit, session_.size),
              tail.empty() ? "" : "; its output ends:\n", trim(tail));
}

Task<> BuildGuest::save_output(std::string_view bytes, const Fd& file) {
  const ImageLimits& limits = build_env_.limits;
  if (::lseek(file.get(), 0, SEEK_CUR) > limits.mib * kMiB + limits.files * 2 * kKiB)
    throw limits.too_large("the image");
  co_await offload([&] { write_all(file.get(), bytes); });
}

// Only a VM has a kernel of its own that holds writes back.
Task<> BuildGuest::flush_drives() {
  if (!has_drives_ || !traits_.is_vm()) co_return;
  const auto agent = co_await call();
  co_await agent->ask(protocol::Sync{});
}

Task<> BuildGuest::record_baseline() {
  if (traits_.is_vm()) co_return co_await run(packer_command({"baseline"}));
  const pid_t engine = table_.machine(id_)->pid();
  // Writing the packer from the host is faster than sending it. The host cannot reach the agent's
  // folder, so this is done only where no program of the image could see the file.
  if (runs_only_packer_) packer_path_ = cat("/.space-packer-", id_);
  baseline_ = co_await offload([&] {
    const HostOverlay overlay{engine, traits_.layers_on_host};
    if (runs_only_packer_) overlay.add_program(packer_path_, build_env_.packer);
    return overlay.baseline();
  });
}

Task<> BuildGuest::commit(fs::path image) {
  Task<> work = traits_.is_vm() ? commit_from_vm(image) : commit_from_host(image);
  co_await std::move(work);
}

Task<> BuildGuest::commit_from_vm(const fs::path& image) {
  const Fd layer = open_file(session_.scratch, O_TMPFILE | O_RDWR);
  co_await run(packer_command({"layer"}), {}, &layer);
  co_await flush_drives();
  const auto apply = [&](const std::stop_token& stop) {
    apply_step_layer(image, open_file(path_of(layer), O_RDONLY), build_env_.limits, stop);
  };
  co_await both(offload_stoppable(apply), table_.destroy(id_));
}

Task<> BuildGuest::commit_from_host(const fs::path& image) {
  std::optional<HostOverlay> overlay{std::in_place, table_.machine(id_)->pid(),
                                     traits_.layers_on_host};
  const auto apply = [&](const std::stop_token& stop) {
    overlay->read_layer(baseline_, [&](const Fd& layer) {
      apply_step_layer(image, layer, build_env_.limits, stop);
    });
  };
  co_await finally(in_turn(table_.destroy(id_), offload_stoppable(apply)),
                   offload([&] { overlay.reset(); }));
}

}  // namespace space::node

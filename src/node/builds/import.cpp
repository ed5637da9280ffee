#include "node/builds/import.hpp"

#include <fcntl.h>

#include <algorithm>
#include <vector>

#include "base/crypto.hpp"
#include "base/field.hpp"
#include "base/stoppable.hpp"
#include "node/builds/image_file.hpp"
#include "oci/archive.hpp"
#include "oci/layer_fetcher.hpp"
#include "oci/registry.hpp"

namespace space::node {

namespace {

// The limits on one pause after HTTP 429, and on all of an import's pauses together.
constexpr Duration kMaxImportPause = 2min;
constexpr Duration kMaxImportPatience = 5min;

std::optional<HealthCheck> health_check_of(const Field& given) {
  std::vector<std::string> command = given["Test"].value_or(std::vector<std::string>{});
  if (command.size() < 2 || (command[0] != "CMD" && command[0] != "CMD-SHELL")) return std::nullopt;
  const bool in_shell = command[0] == "CMD-SHELL";
  command.erase(command.begin());
  if (in_shell) command.insert(command.begin(), {"/bin/sh", "-c"});
  const auto time = [&](const char* name) {
    return std::chrono::ceil<Duration>(std::chrono::nanoseconds{given[name].value_or<int64_t>(0)});
  };
  return HealthCheck{std::move(command), time("StartPeriod"), time("Interval"),
                     given["Retries"].value_or<int64_t>(0)};
}

ImageConfig config_of(const Field& image) {
  const std::string platform = cat(image["os"].value_or<std::string>("linux"), '/',
                                   image["architecture"].value_or<std::string>("amd64"));
  if (platform != "linux/amd64")
    throw Error(Code::invalid_argument, "the image is for the architecture ", quote(platform),
                ", and sandboxes are linux/amd64");
  const Field given = image["config"];
  ImageConfig config{
      .user = given["User"].value_or(std::string{}),
      .workdir = (fs::path{"/"} / given["WorkingDir"].value_or(std::string{})).native(),
      .entrypoint = given["Entrypoint"].value_or(std::vector<std::string>{}),
      .cmd = given["Cmd"].value_or(std::vector<std::string>{}),
      .health_check = health_check_of(given["Healthcheck"])};
  if (config.user.empty()) config.user = "root";
  for (const std::string& variable : given["Env"].value_or(std::vector<std::string>{})) {
    if (const size_t equals = variable.find('='); equals != std::string::npos)
      config.env[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  return config;
}

// Returns the most that an image's downloads, or one decompressed layer, may hold. The limits count
// only entries, and a stream could go on for ever between them.
int64_t max_stream_size(const ImageLimits& limits) {
  return 2 * limits.mib * kMiB + limits.files * 4 * kKiB;
}

// Turns one image of a registry or an archive into a release.
class Importer {
 public:
  Importer(const BuildEnv& build_env, BuildSession& session, std::string source,
           std::optional<RegistryLogin> login, ImageStore::Cache cache)
      : build_env_(build_env),
        session_(session),
        source_(std::move(source)),
        login_(std::move(login)),
        cache_(cache) {}

  Task<Release> run() {
    const Attempt find_image = [this] {
      return offload_stoppable([this](const std::stop_token& stop) {
        origin_ = open_source();
        image_ = origin_->find_image(stop);
      });
    };
    co_await patiently("", find_image);
    const ImageConfig config = config_of(Field{image_.config});
    for (const char* name : {"Shell", "OnBuild"}) {
      if (!Field{image_.config}["config"][name].items_if_any().empty())
        session_.log_line("warning: the image's ", name,
                          " is left out, and builds from it go without");
    }
    fetcher_.emplace(*origin_, image_.layers, max_stream_size(build_env_.limits));
    co_await finally(stack_layers(), offload([&] { fetcher_.reset(); }));
    session_.holds.push_back(stack_->file);
    Release release = co_await build_env_.images.publish(session_.org, session_.build_id, *stack_);
    release.config = config;
    co_return release;
  }

 private:
  using Attempt = std::function<Task<>()>;

  bool is_registry() const { return source_.starts_with("docker://"); }

  std::unique_ptr<oci::ImageSource> open_source() const {
    if (is_registry())
      return std::make_unique<oci::RegistryImage>(oci::Reference::parse(source_), login_);
    using Format = oci::ImageArchive::Format;
    return std::make_unique<oci::ImageArchive>(
        open_file(source_.substr(source_.find(':') + 1), O_RDONLY),
        source_.starts_with("oci-archive:") ? Format::oci : Format::docker, session_.scratch,
        max_stream_size(build_env_.limits));
  }

  // Each key covers the organisation, so naming another's layer finds nothing. It covers the
  // diff_id and not the blob's digest, so a layer is found again however it is compressed.
  std::vector<std::string> layer_keys() const {
    std::vector<std::string> keys;
    keys.reserve(image_.layers.size());
    for (const oci::Layer& layer : image_.layers)
      keys.push_back(sha256_hex(
          cat("import ", session_.org, ' ', keys.empty() ? "" : keys.back(), ' ', layer.diff_id)));
    return keys;
  }

  Task<> stack_layers() {
    const std::vector<std::string> keys = layer_keys();
    size_t cached = cache_ == ImageStore::Cache::use ? keys.size() : 0;
    for (; cached > 0; --cached) {
      stack_ = co_await build_env_.images.find(keys[cached - 1]);
      if (stack_) break;
    }
    // A refused layer stays in the cache, and another attempt must not build on it.
    if (stack_) check_stored_size(*stack_, build_env_.limits);
    if (cached > 0) session_.log_line("the node has ", cached, " of ", keys.size(), " layers");
    for (size_t index = cached; index < keys.size(); ++index) {
      const oci::Blob& blob = image_.layers[index].blob;
      session_.log_line("layer ", index + 1, " of ", keys.size(), ": ", blob.size, " bytes");
      const Attempt attempt = [&] { return add_layer(index, keys[index]); };
      co_await patiently(cat("the layer ", quote(blob.name), ": "), attempt);
      check_stored_size(*stack_, build_env_.limits);
    }
    // The limits may have been lowered since the node got the layers.
    co_await offload([&] { counter_after(stack_->file.path()); });
  }

  Task<> add_layer(size_t index, std::string key) {
    const ImageStore::WriteLayer write = [this, index](fs::path file) {
      return offload_stoppable([this, index, file = std::move(file)](const std::stop_token& stop) {
        SizeCounter counter = counter_after(file);
        const auto apply = [&](tar::Reader& layer) { apply_layer(file, layer, counter, stop); };
        fetcher_->read(index, apply, stop);
      });
    };
    stack_ =
        co_await build_env_.images.add_layer(session_.org, stack_, std::move(key), write, cache_);
  }

  // Returns a counter that has counted the layers in the image `file`.
  SizeCounter counter_after(const fs::path& file) const {
    SizeCounter counter{build_env_.limits, "the image"};
    counter.count_layers_of(file);
    return counter;
  }

  // Repeats `attempt` while the registry answers HTTP 429, and once more if what it sent was
  // damaged. `part` says what the work is about, in an error.
  Task<> patiently(std::string part, Attempt attempt) {
    for (bool has_refetched = false;;) {
      Duration pause = 0s;
      try {
        co_return co_await attempt();
      } catch (const Error& error) {
        if (error.code() == Code::rate_limited && waited_ < kMaxImportPatience) {
          pause = pause_after(error);
          session_.log_line("the registry asks for patience: trying again in ",
                            format_duration(pause));
        } else if (error.has_reason("corrupt") && is_registry() && !has_refetched) {
          has_refetched = true;
          session_.log_line("trying again: ", part, error.what());
        } else {
          throw explain(error, part);
        }
      }
      waited_ += pause;
      co_await sleep_for(pause);
    }
  }

  // Returns the pause that the registry asks for. If it names none, each pause doubles the wait.
  Duration pause_after(const Error& refusal) const {
    const auto asked = parse_number<uint16_t>(refusal.detail("retry_after").value_or(""));
    return std::clamp<Duration>(asked ? *asked * 1s : waited_ + 1s, 1s, kMaxImportPause);
  }

  // Returns the error as the user should see it, with the name of the image.
  Error explain(const Error& error, std::string_view part) const {
    const std::string subject = is_registry() ? source_ : "the archive";
    if (error.has_reason("too_long")) return build_env_.limits.too_large("the image");
    if (error.has_reason("wrong_platform"))
      return Error(Code::invalid_argument, subject, ' ', error.what());
    if (error.code() == Code::unauthorized)
      return Error(
          Code::forbidden,
          login_ ? "the registry refused the login for " : "the registry wants a login for ",
          subject, ", or has no such image: ", error.what());
    if (error.code() == Code::too_large || error.code() == Code::no_capacity) return error;
    return Error(Code::failed_precondition, "cannot import ", subject, ": ", part, error.what());
  }

  const BuildEnv& build_env_;
  BuildSession& session_;
  std::string source_;
  std::optional<RegistryLogin> login_;
  ImageStore::Cache cache_;
  Duration waited_ = 0s;
  std::unique_ptr<oci::ImageSource> origin_;
  oci::Image image_;
  std::optional<oci::LayerFetcher> fetcher_;
  std::optional<LayerStack> stack_;
};

}  // namespace

Task<Release> import_image(const BuildEnv& build_env, BuildSession& session, std::string source,
                           std::optional<RegistryLogin> login, ImageStore::Cache cache) {
  Importer importer{build_env, session, std::move(source), std::move(login), cache};
  co_return co_await importer.run();
}

}  // namespace space::node

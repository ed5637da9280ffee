#include "node/builds/import.hpp"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <vector>

#include "base/crypto.hpp"
#include "base/defer.hpp"
#include "base/field.hpp"
#include "node/builds/image_file.hpp"
#include "node/storage/host_tool.hpp"

namespace space::node {

namespace {

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  const std::string lower = to_lower(text);
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return lower.find(phrase) != std::string::npos; });
}

// Returns skopeo's final error message, without the log fields around it.
std::string skopeo_message(const Error& error) {
  std::string text = error.what();
  if (const size_t at = text.rfind(" msg=\""); at != std::string::npos)
    text = text.substr(at + 6, text.size() - at - 7);
  std::erase(text, '\\');
  return text;
}

enum class SkopeoFailure : uint8_t { login_refused, wrong_platform, rate_limited, other };

// skopeo's exit status does not tell these failures apart, so this matches on its message.
SkopeoFailure classify_skopeo_failure(std::string_view message) {
  if (mentions(message, {"unauthorized", "authentication required", "invalid username", "denied:"}))
    return SkopeoFailure::login_refused;
  if (mentions(message, {"no image found in"})) return SkopeoFailure::wrong_platform;
  if (mentions(message, {"toomanyrequests", "too many requests", "http 429", "statuscode: 429"}))
    return SkopeoFailure::rate_limited;
  return SkopeoFailure::other;
}

// Throws once the download folder exceeds the size limit. A registry may send far more data than
// its manifest declares.
Task<> limit_download(const fs::path& folder, const ImageLimits& limits) {
  const auto measure = [&] {
    uintmax_t bytes = 0;
    std::error_code gone;
    for (fs::recursive_directory_iterator item{folder, gone};
         item != fs::recursive_directory_iterator{}; item.increment(gone)) {
      const uintmax_t size = item->file_size(gone);
      bytes += gone ? 0 : size;
    }
    return static_cast<int64_t>(bytes / kMiB);
  };
  // Allow twice the limit, because skopeo unpacks an archive before it copies the layers.
  while (co_await offload(measure) <= 2 * limits.mib) co_await sleep_for(500ms);
  throw limits.too_large("the image");
}

HostTool skopeo(const std::string& source, const std::optional<RegistryLogin>& login,
                const fs::path& folder) {
  HostTool tool{.argv = {"skopeo", "--override-os=linux", "--override-arch=amd64",
                         cat("--tmpdir=", folder), "copy", "--remove-signatures"},
                .env = {cat("HOME=", folder), cat("TMPDIR=", folder)},
                .writable = folder};
  for (const char* name : {"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY",
                           "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"}) {
    if (const char* value = std::getenv(name)) tool.env.push_back(cat(name, '=', value));
  }
  const std::string registry = registry_of(source);
  if (login) {
    // The password goes in a file, because any user of the host can read a command line.
    std::string basic;
    append_base64(basic, cat(login->username, ':', login->password));
    write_file(
        folder / "login.json",
        to_text(json::object{{"auths", json::object{{registry, json::object{{"auth", basic}}}}}}),
        0600);
  }
  tool.argv.push_back(login ? cat("--src-authfile=", folder / "login.json") : "--src-no-creds");
  // As with Docker, a registry on this machine needs no TLS.
  if (const std::string host = registry.substr(0, registry.find(':'));
      host == "localhost" || host == "127.0.0.1")
    tool.argv.emplace_back("--src-tls-verify=false");
  tool.argv.insert(tool.argv.end(), {source, cat("oci:", folder / "layout", ":image")});
  return tool;
}

// Runs skopeo, and retries with backoff while the registry answers HTTP 429. skopeo waits and
// retries by itself too, but only a few times.
Task<> download(const BuildEnv& build_env, BuildSession& session, const std::string& source,
                const std::optional<RegistryLogin>& login, const fs::path& folder) {
  constexpr Duration kMaxPause = 4min;
  const std::string subject = source.starts_with("docker://") ? source : "the archive";
  for (Duration pause = 1s;; pause *= 2) {
    try {
      co_return co_await race(run(skopeo(source, login, folder),
                                  [&](std::string_view output) { session.show(output); }),
                              limit_download(folder, build_env.limits));
    } catch (const Error& error) {
      if (error.code() != Code::failed_precondition) throw;
      const std::string message = skopeo_message(error);
      const SkopeoFailure failure = classify_skopeo_failure(message);
      if (failure == SkopeoFailure::login_refused)
        throw Error(
            Code::forbidden,
            login ? "the registry refused the login for " : "the registry wants a login for ",
            subject, ", or has no such image: ", message);
      if (failure == SkopeoFailure::wrong_platform)
        throw Error(Code::invalid_argument, subject,
                    " has no image for the architecture linux/amd64");
      if (failure != SkopeoFailure::rate_limited || pause > kMaxPause)
        throw Error(Code::failed_precondition, "cannot import ", subject, ": ", message);
    }
    session.log_line("the registry asks for patience: trying again in ", format_duration(pause));
    co_await sleep_for(pause);
  }
}

fs::path blob_of(const fs::path& layout, const Field& descriptor) {
  const auto digest = descriptor["digest"].as<std::string>();
  if (!digest.starts_with("sha256:") || !is_lower_hex(digest.substr(7)))
    throw invalid_field(descriptor.path(), "has no sha256 digest");
  return layout / "blobs/sha256" / digest.substr(7);
}

json::value read_document(const fs::path& file) {
  if (fs::file_size(file) > 4 * kMiB)
    throw Error(Code::too_large, "the image's manifest or configuration is larger than 4 MiB");
  return parse_json(read_file(file), "the image's manifest or configuration");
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
      .cmd = given["Cmd"].value_or(std::vector<std::string>{})};
  if (config.user.empty()) config.user = "root";
  for (const std::string& variable : given["Env"].value_or(std::vector<std::string>{})) {
    if (const size_t equals = variable.find('='); equals != std::string::npos)
      config.env[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  return config;
}

// Throws if a layer exceeds the limits, or has a path that leads outside the image, which
// tar::Reader checks. umoci, the tool that unpacks the layers, would silently rewrite such a path,
// and has no limits. This check runs in parallel with umoci, and stays ahead of it because it
// writes nothing.
void inspect_layers(const std::vector<fs::path>& layers, ImageLimits limits,
                    const std::atomic<bool>& is_cancelled) {
  SizeCounter counter{limits, "the image"};
  for (const fs::path& layer : layers) {
    const Fd file = open_file(layer, O_RDONLY);
    tar::Reader reader{file.get()};
    for (tar::Entry entry = nullptr; !is_cancelled && (entry = reader.next()) != nullptr;) {
      counter.count(entry);
      // `umoci insert` omits a layer's final padding, so a truncated layer is accepted here. If
      // data is missing too, umoci reports that.
      if (!reader.skip()) break;
    }
  }
}

// Runs umoci, and sets `is_cancelled` if the build is cancelled. `inspect_layers` runs on another
// thread, which only that flag can stop.
Task<> unpack_layers(HostTool umoci, std::atomic<bool>& is_cancelled) {
  try {
    co_await run(std::move(umoci));
  } catch (...) {
    is_cancelled = Error::from().code() == Code::cancelled;
    throw;
  }
}

}  // namespace

Task<Release> import_image(const BuildEnv& build_env, BuildSession& session, std::string source,
                           std::optional<RegistryLogin> login) {
  const fs::path folder = session.scratch / new_uuid();
  const fs::path layout = folder / "layout";
  make_folder(folder, 0700);
  co_await download(build_env, session, source, login, folder);
  const json::value index = read_document(layout / "index.json");
  const json::value manifest =
      read_document(blob_of(layout, Field{index}["manifests"].items().at(0)));
  const json::value image = read_document(blob_of(layout, Field{manifest}["config"]));
  const ImageConfig config = config_of(Field{image});
  for (const char* name : {"Shell", "OnBuild"}) {
    if (!Field{image}["config"][name].items_if_any().empty())
      session.log_line("warning: the image's ", name,
                       " is left out, and builds from it go without");
  }
  std::vector<fs::path> layers;
  std::string key = "layers";
  for (const Field& layer : Field{manifest}["layers"].items_if_any())
    key = sha256_hex(cat(key, layers.emplace_back(blob_of(layout, layer)).filename()));

  std::optional<Release> release = co_await session.find_made(key);
  if (!release) {
    session.log_line("unpacking ", layers.size(), layers.size() == 1 ? " layer" : " layers");
    std::atomic<bool> is_cancelled = false;
    HostTool umoci{
        .argv = {"umoci", "raw", "unpack", "--image", cat(layout, ":image"), folder / "root"},
        .writable = folder};
    co_await both(offload([&] { inspect_layers(layers, build_env.limits, is_cancelled); }),
                  unpack_layers(std::move(umoci), is_cancelled));
    session.log_line("writing the image");
    release = co_await make_image(build_env, session, folder / "root");
  }
  release->config = config;
  release->made_key = key;
  co_return std::move(*release);
}

}  // namespace space::node

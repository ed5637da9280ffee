#include "cli/client/upload.hpp"

#include <fcntl.h>

#include <utility>

#include "base/crypto.hpp"
#include "base/stream.hpp"
#include "cli/framework/console.hpp"
#include "tar/patterns.hpp"
#include "tar/tar.hpp"

namespace space::cli {

namespace {

Task<std::string_view> next_block(const Fd& file, std::string& buffer) {
  co_return std::string_view{buffer}.substr(
      0, check(::read(file.get(), buffer.data(), buffer.size()), "read the archive"));
}

}  // namespace

Task<std::string> upload_file(ApiClient& api, fs::path file) {
  if (fs::exists(file) && !fs::is_regular_file(file))
    throw Error(Code::invalid_argument, file, " is not an archive in a file");
  const std::string digest = Sha256::of_file(file);
  ApiClient::Request lookup{"GET", "/uploads/" + digest};
  const json::value found = co_await api.call(lookup);
  if (found.at("present").as_bool()) co_return digest;
  if (const uintmax_t mib = fs::file_size(file) / kMiB; mib >= 10)
    print_diagnostic("sending ", mib, " MiB");
  const Fd source = open_file(file, O_RDONLY);
  std::string buffer(kMiB, '\0');
  co_await api.upload(lookup.path, [&] { return next_block(source, buffer); });
  co_return digest;
}

Task<std::string> upload_context(ApiClient& api, fs::path folder, fs::path dockerfile) {
  const fs::path own_rules = cat(dockerfile, ".dockerignore");
  const tar::DockerIgnore ignored{
      read_file_or_empty(fs::exists(own_rules) ? own_rules : folder / ".dockerignore")};
  const char* temporary = std::getenv("TMPDIR");
  const Fd archive = open_file(temporary == nullptr ? "/var/tmp" : temporary, O_TMPFILE | O_RDWR);
  tar::Writer writer{archive.get(), tar::Writer::Links::as_copies};
  writer.add_contents(folder, [&](const std::string& name) {
    const bool is_wanted = !ignored.covers(name);
    return std::pair{is_wanted, is_wanted || ignored.has_exceptions()};
  });
  writer.finish();
  co_return co_await upload_file(api, path_of(archive));
}

}  // namespace space::cli

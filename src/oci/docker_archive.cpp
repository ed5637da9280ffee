#include "oci/docker_archive.hpp"

#include <sys/stat.h>

#include "base/crypto.hpp"

namespace space::oci {
namespace {

json::object docker_config_of(const ImageConfig& config) {
  json::array env;
  for (const auto& [name, value] : config.env) env.emplace_back(cat(name, '=', value));
  json::object written{{"User", config.user == "root" ? "" : config.user},
                       {"Env", std::move(env)},
                       {"WorkingDir", config.workdir},
                       {"Entrypoint", to_json(config.entrypoint)},
                       {"Cmd", to_json(config.cmd)}};
  if (const auto& check = config.health_check) {
    json::array test{"CMD"};
    for (const std::string& word : check->command) test.emplace_back(word);
    written["Healthcheck"] = {{"Test", std::move(test)},
                              {"Interval", check->interval / 1ns},
                              {"StartPeriod", check->start_period / 1ns},
                              {"Retries", check->retries}};
  }
  return written;
}

}  // namespace

void write_docker_archive(int fd, const std::string& name, const ImageConfig& config,
                          const std::function<void(const tar::Sink&)>& write_layer) {
  int64_t size = 0;
  write_layer([&](std::string_view piece) { size += std::ssize(piece); });

  tar::Writer archive{[fd](std::string_view piece) { write_all(fd, piece); }};
  const tar::OwnedEntry layer{archive_entry_new(), archive_entry_free};
  archive_entry_copy_pathname(layer.get(), "layer.tar");
  archive_entry_set_mode(layer.get(), S_IFREG | 0644);
  archive_entry_set_size(layer.get(), size);
  archive.begin(layer.get());
  Sha256 digest;
  write_layer([&](std::string_view piece) {
    digest.add(piece);
    archive.write(piece);
  });

  const json::array layers(1, json::value("sha256:" + digest.hex()));
  const json::object image{{"architecture", "amd64"},
                           {"os", "linux"},
                           {"config", docker_config_of(config)},
                           {"rootfs", json::object{{"type", "layers"}, {"diff_ids", layers}}}};
  const json::object manifest{{"Config", "config.json"},
                              {"RepoTags", json::array(1, json::value(name))},
                              {"Layers", json::array{"layer.tar"}}};
  archive.add("config.json", S_IFREG | 0644, to_text(image));
  archive.add("manifest.json", S_IFREG | 0644, cat('[', to_text(manifest), ']'));
  archive.finish();
}

}  // namespace space::oci

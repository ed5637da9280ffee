#include "node/network/egress_files.hpp"

#include <sys/stat.h>

#include "gateway/egress_log.hpp"

namespace space::node {
namespace {

void attach_if_possible(gateway::Attachments& files, gateway::Attachment kind,
                        const fs::path& path) {
  if (Fd file{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)})
    files[kind] = std::move(file);
}

void inherit(const fs::path& from, const fs::path& to) {
  std::error_code ignored;
  fs::copy_file(from, to, fs::copy_options::skip_existing, ignored);
}

}  // namespace

EgressFiles::EgressFiles(const fs::path& data_dir) : folder_(data_dir / "egress") {
  ::mkdir(folder_.c_str(), 0700);
}

void EgressFiles::open_log(const SandboxId& id, gateway::Attachments& files) const {
  attach_if_possible(files, gateway::Attachment::log, log_of(id));
}

void EgressFiles::open_resolutions(const SandboxId& id, const std::optional<SandboxId>& parent,
                                   gateway::Attachments& files) const {
  if (parent) inherit(resolutions_of(*parent), resolutions_of(id));
  attach_if_possible(files, gateway::Attachment::resolutions, resolutions_of(id));
}

void EgressFiles::open_progress(const SandboxId& id, const std::optional<SandboxId>& parent,
                                gateway::Attachments& files) const {
  if (parent) inherit(progress_of(*parent), progress_of(id));
  attach_if_possible(files, gateway::Attachment::progress, progress_of(id));
}

std::vector<gateway::LogEntry> EgressFiles::read_log(const SandboxId& id) const {
  gateway::EgressLog log;
  if (Fd file{::open(log_of(id).c_str(), O_RDONLY | O_CLOEXEC)}) log.open(std::move(file));
  return log.entries();
}

void EgressFiles::remove(const SandboxId& id) const {
  for (const fs::path& file : {log_of(id), resolutions_of(id), progress_of(id)})
    ::unlink(file.c_str());
}

void EgressFiles::remove_old(const std::set<SandboxId>& running) const {
  constexpr Duration kRetention = 30 * 24h;
  std::error_code gone;
  for (const fs::directory_entry& file : fs::directory_iterator{folder_, gone}) {
    const std::string name = file.path().stem();
    if (!SandboxId::is_valid(name) || running.contains(SandboxId::parse(name))) continue;
    if (fs::file_time_type::clock::now() - file.last_write_time(gone) >
        (file.file_size(gone) == 0 ? 1h : kRetention))
      fs::remove(file, gone);
  }
}

}  // namespace space::node

#include "packer/place.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "guest/users.hpp"
#include "tar/file_mode.hpp"

namespace space::packer {

Placement::Placement(const std::string& owner, std::string mode) : mode_(std::move(mode)) {
  if (!owner.empty()) owner_ = guest::find_user(owner).credentials;
}

void Placement::make(const fs::path& folder) const {
  if (fs::is_directory(folder)) return;
  make(folder.parent_path());
  if (!folder.has_filename()) return;
  const ProcessUser owner = owner_.value_or(ProcessUser{});
  check(::mkdir(folder.c_str(), 0755), "create the folder ", folder);
  check(::chown(folder.c_str(), owner.uid, owner.gid), "set the owner of ", folder);
}

void Placement::put(tar::Reader& in, tar::Entry entry, const fs::path& folder,
                    const std::string& name) const {
  if (name.empty()) return;
  make((folder / name).parent_path());
  archive_entry_copy_pathname(entry, (folder / name).c_str());
  if (const char* target = archive_entry_hardlink(entry))
    archive_entry_copy_hardlink(entry, (folder / target).c_str());
  if (owner_) {
    archive_entry_set_uid(entry, owner_->uid);
    archive_entry_set_gid(entry, owner_->gid);
  }
  if (!mode_.empty())
    archive_entry_set_perm(entry, tar::changed_permissions(mode_, archive_entry_mode(entry)));
  in.extract(entry, 0);
}

// If `file` is a tar archive, extracts it into `folder`, removes it and returns true. Otherwise
// returns false.
bool Placement::unpack(const fs::path& file, const fs::path& folder) const {
  const Fd source = open_file(file, O_RDONLY);
  std::optional<tar::Reader> in;
  tar::Entry entry = nullptr;
  try {
    entry = in.emplace(source.get()).next();
  } catch (const Error& error) {
    if (error.code() != Code::failed_precondition) throw;
  }
  if (entry == nullptr) return false;
  fs::remove(file);
  make(folder);
  while (entry != nullptr) {
    put(*in, entry, folder, tar::name_of(entry));
    entry = in->next();
  }
  return true;
}

void Placement::place(const fs::path& destination, std::span<const std::string> archives) const {
  tar::Reader in{STDIN_FILENO};
  bool is_folder = !destination.has_filename() || fs::is_directory(destination);
  while (tar::Entry entry = in.next()) {
    const std::string name = tar::name_of(entry);
    is_folder |= name.empty();
    if (is_folder) make(destination);
    const fs::path folder = is_folder ? destination : destination.parent_path();
    const std::string last = is_folder ? name : destination.filename().native();
    if (std::ranges::count(archives, name) == 0) {
      put(in, entry, folder, last);
      continue;
    }
    // Write the archive under a temporary name, so that it cannot take the place of a file that it
    // contains and that has the archive's own name.
    const std::string temp_name = ".space-adding";
    put(in, entry, folder, temp_name);
    if (!unpack(folder / temp_name, destination)) fs::rename(folder / temp_name, folder / last);
  }
}

}  // namespace space::packer

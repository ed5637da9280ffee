#include "worker/images.hpp"

#include "base/json_file.hpp"
#include "base/sparse.hpp"
#include "base/subprocess.hpp"

namespace space::worker {
namespace {

struct Manifest {
  int format = 1;
  std::string digest;
  std::string user = "root";
  Environment env;
};
BOOST_DESCRIBE_STRUCT(Manifest, (), (format, digest, user, env))

void format_disk(const fs::path& file, int64_t size_mib) {
  const auto mke2fs = find_program("mke2fs");
  if (!mke2fs) throw Error(Code::failed_precondition, "mke2fs is not installed: install e2fsprogs");
  check(::ftruncate(open_file(file, O_WRONLY | O_CREAT | O_EXCL).get(), size_mib * kMiB), "size ",
        file);
  // The features are spelt out, so that the guest's kernel can mount what any host has made. With
  // no backups and nothing zeroed, a blank holds a few hundred KiB, whatever its size.
  run_tool(
      {*mke2fs, "-q", "-F", "-t", "ext4", "-b", "4096", "-I", "256", "-i", "8192", "-m", "0", "-O",
       "none,has_journal,extent,huge_file,flex_bg,metadata_csum,dir_nlink,extra_isize,dir_index,"
       "filetype,ext_attr,large_file,sparse_super,sparse_super2",
       "-E", "lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0", file});
}

}  // namespace

Image find_image(const fs::path& system_dir, const TemplateRef& ref) {
  const fs::path folder = system_dir / "images";
  const auto manifest = fs::is_directory(folder) && ref.name.size() < 200
                            ? load_json_file<Manifest>(folder / (ref.name + ".json"))
                            : std::nullopt;
  if (!manifest) {
    throw Error(Code::not_found, "there is no template ", quote(ref.name),
                ref.name == "seed" ? cat(" in ", folder, ": run `sudo scripts/setup`") : "");
  }
  if (ref.digest.empty() ? ref.tag != "latest" : !manifest->digest.starts_with(ref.digest)) {
    throw Error(Code::failed_precondition, "there is no release ", quote(ref.str()))
        .with("reason", "template_release_not_found");
  }
  const fs::path file =
      folder / cat(manifest->digest.substr(manifest->digest.find(':') + 1), ".erofs");
  if (!fs::exists(file)) {
    throw Error(Code::failed_precondition, "the image ", file, " is missing: delete ",
                folder / ref.name, ".json and run `sudo scripts/setup`");
  }
  return {manifest->digest, file, manifest->user, manifest->env};
}

void create_disk(const fs::path& file, int64_t size_mib, const fs::path& blanks) {
  if (size_mib != Size{}.disk_mib) {
    format_disk(file, size_mib);
    return;
  }
  const fs::path blank = blanks / cat("blank-", size_mib, ".ext4");
  if (!fs::exists(blank)) {
    const fs::path draft = cat(file, ".blank");
    format_disk(draft, size_mib);
    sync_path(draft);
    fs::rename(draft, blank);
  }
  clone_file(blank, file);
}

}  // namespace space::worker

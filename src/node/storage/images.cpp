#include "node/storage/images.hpp"

#include "base/json_file.hpp"
#include "base/sparse.hpp"
#include "base/subprocess.hpp"

namespace space::node {
namespace {

struct SystemManifest {
  int format = 1;
  std::string digest;
  std::string user = "root";
  Environment env;
  std::vector<App> apps;
  Resources resources;
  std::optional<bool> containers;
};
BOOST_DESCRIBE_STRUCT(SystemManifest, (), (format, digest, user, env, apps, resources, containers))

}  // namespace

void format_disk(const fs::path& file, int64_t size_mib, const std::string& label) {
  const auto mke2fs = find_program("mke2fs");
  if (!mke2fs) throw Error(Code::failed_precondition, "mke2fs is not installed: install e2fsprogs");
  check(::ftruncate(open_file(file, O_WRONLY | O_CREAT | O_EXCL).get(), size_mib * kMiB), "size ",
        file);
  // The features are listed explicitly, so that the guest's kernel can mount the disk whatever the
  // host's defaults are. Without backup superblocks and zeroed tables, an empty disk takes a few
  // hundred KiB, whatever its size.
  run_tool(
      {*mke2fs,
       "-q",
       "-F",
       "-t",
       "ext4",
       "-b",
       "4096",
       "-I",
       "256",
       "-i",
       "8192",
       "-m",
       "0",
       "-O",
       "none,has_journal,extent,huge_file,flex_bg,metadata_csum,dir_nlink,extra_isize,dir_index,"
       "filetype,ext_attr,large_file,sparse_super,sparse_super2",
       "-E",
       "lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0",
       "-L",
       label,
       file});
}

std::optional<Release> find_system_release(const fs::path& system_dir, const std::string& name) {
  const fs::path folder = system_dir / "images";
  const fs::path file = folder / (name + ".json");
  const auto manifest = fs::is_directory(folder) && name.size() < 200
                            ? load_json_file<SystemManifest>(file)
                            : std::nullopt;
  if (!manifest) return std::nullopt;
  Release release{.template_name = name,
                  .digest = manifest->digest,
                  .file_digest = manifest->digest.substr(manifest->digest.find(':') + 1),
                  .config = {.user = manifest->user,
                             .env = manifest->env,
                             .apps = manifest->apps,
                             .resources = manifest->resources,
                             .containers = manifest->containers},
                  .created_at = std::chrono::floor<Duration>(
                      std::chrono::file_clock::to_sys(fs::last_write_time(file)))};
  std::error_code missing;
  release.size_bytes =
      static_cast<int64_t>(fs::file_size(folder / (release.file_digest + ".erofs"), missing));
  return release;
}

std::vector<Release> system_releases(const fs::path& system_dir) {
  std::vector<Release> releases;
  std::error_code missing;
  for (const fs::path& file : fs::directory_iterator{system_dir / "images", missing}) {
    if (file.extension() != ".json") continue;
    if (auto release = find_system_release(system_dir, file.stem()))
      releases.push_back(std::move(*release));
  }
  return releases;
}

fs::path system_image_file(const fs::path& system_dir, const Release& release) {
  return system_dir / "images" / (release.file_digest + ".erofs");
}

Image system_image(const fs::path& system_dir, const Release& release) {
  const fs::path file = system_image_file(system_dir, release);
  if (!fs::exists(file))
    throw Error(Code::failed_precondition, "the image ", file, " is missing: delete ",
                file.parent_path() / release.template_name, ".json and run `sudo scripts/setup`");
  return Image::of(release, file);
}

Image seed_image(const fs::path& system_dir) {
  if (const auto release = find_system_release(system_dir, "seed"))
    return system_image(system_dir, *release);
  throw Error(Code::not_found, "there is no template \"seed\" in ", system_dir / "images",
              ": run `sudo scripts/setup`");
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

}  // namespace space::node

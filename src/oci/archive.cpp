#include "oci/archive.hpp"

#include <limits>

#include "base/sparse.hpp"
#include "oci/decompress.hpp"
#include "oci/manifest.hpp"
#include "tar/tar.hpp"

namespace space::oci {

namespace {

constexpr size_t kMaxMembers = 100'000;
constexpr size_t kMaxMemberName = 512;
constexpr int kMaxMemberLinks = 8;

// Returns a stream of up to `size` bytes of the file.
tar::Source file_range(const Fd& file, int64_t offset, int64_t size, std::stop_token stop) {
  return [&file, offset, size, stop, buffer = std::string(256 * kKiB, '\0')]() mutable {
    throw_if_stopped(stop);
    const size_t wanted = std::min<size_t>(buffer.size(), size);
    const ssize_t got =
        check(::pread(file.get(), buffer.data(), wanted, offset), "read the upload");
    offset += got;
    size -= got;
    return std::string_view{buffer}.substr(0, got);
  };
}

tar::Reader read_from_start(const Fd& file) {
  check(::lseek(file.get(), 0, SEEK_SET), "read the upload");
  return tar::Reader{file.get()};
}

}  // namespace

Image ImageArchive::find_image(const std::stop_token& stop) {
  if (read_from_start(file_).is_compressed()) expand(stop);
  list_members(stop);
  if (format_ == Format::docker) return find_docker_image(stop);
  const auto read = [&](const Blob& blob) { return fetch_document(*this, blob, stop); };
  return image_of_manifest(*this, choose_manifest(read(blob_at("index.json")), read), stop);
}

Image ImageArchive::find_docker_image(const std::stop_token& stop) {
  const json::value list = fetch_document(*this, blob_at("manifest.json"), stop);
  const std::vector<Field> images = Field{list, "manifest.json"}.items();
  if (images.size() != 1)
    throw Error(Code::invalid_argument, "it holds ", images.size(), " images, and not one");
  std::vector<Blob> blobs;
  for (const Field& path : images[0]["Layers"].items_if_any())
    blobs.push_back(blob_at(path.as<std::string>()));
  const Blob config = blob_at(images[0]["Config"].as<std::string>());
  return assemble_image(fetch_document(*this, config, stop), std::move(blobs));
}

void ImageArchive::fetch(const Blob& blob, const Sink& sink, const std::stop_token& stop) {
  const Member& found = member(
      blob.has_digest() ? "blobs/sha256/" + blob.name.substr(blob.name.find(':') + 1) : blob.name);
  const tar::Source source = file_range(file_, found.offset, found.size, stop);
  for (std::string_view piece; !(piece = source()).empty();) sink(piece);
}

void ImageArchive::expand(const std::stop_token& stop) {
  Fd expanded = open_file(scratch_, O_RDWR | O_TMPFILE);
  int64_t size = 0;
  decompress(file_range(file_, 0, std::numeric_limits<int64_t>::max(), stop),
             [&](std::string_view piece) {
               throw_if_stopped(stop);
               if (std::ssize(piece) > max_size_ - size) throw too_long();
               write_at(expanded, size, piece);
               size += std::ssize(piece);
             });
  file_ = std::move(expanded);
}

void ImageArchive::list_members(const std::stop_token& stop) {
  tar::Reader reader = read_from_start(file_);
  if (reader.is_compressed()) throw Error(Code::invalid_argument, "it is compressed twice");
  while (tar::Entry entry = reader.next()) {
    throw_if_stopped(stop);
    const std::string name = tar::name_of(entry);
    Member found{reader.position(), std::max<int64_t>(archive_entry_size(entry), 0)};
    // `docker save` writes a layer that the image repeats as a link to the first.
    if (const char* target = archive_entry_symlink(entry))
      found.link = tar::clean_name((fs::path{name}.parent_path() / target).native());
    if (const char* target = archive_entry_hardlink(entry)) found.link = target;
    if (std::max(name.size(), found.link.size()) > kMaxMemberName) continue;
    members_[name] = std::move(found);
    if (members_.size() > kMaxMembers)
      throw Error(Code::too_large, "the archive has over ", kMaxMembers, " entries");
  }
}

const ImageArchive::Member& ImageArchive::member(std::string name) const {
  for (int links = 0; links <= kMaxMemberLinks; ++links) {
    const auto found = members_.find(name);
    if (found == members_.end()) break;
    if (found->second.link.empty()) return found->second;
    name = found->second.link;
  }
  throw Error(Code::invalid_argument, "it has no file ", quote(name));
}

Blob ImageArchive::blob_at(std::string_view path) const {
  std::string name = tar::clean_name(path);
  const int64_t size = member(name).size;
  return {std::move(name), size};
}

}  // namespace space::oci

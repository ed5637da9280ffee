#include "erofs/layer.hpp"

#include <climits>

#include "erofs/attributes.hpp"
#include "erofs/tree.hpp"

namespace space::erofs {

namespace {

constexpr std::string_view kWhiteoutPrefix = ".wh.";
constexpr std::string_view kOpaqueMarker = ".wh..wh..opq";
// AUFS left its own bookkeeping under such names at the top of old layers.
constexpr std::string_view kAufsPrefix = ".wh..wh.";

Nid add_content(Image& image, tar::Reader& layer, Attributes attributes, int64_t size) {
  if (size < 0) throw Error(Code::invalid_argument, "its size is negative");
  const Inode inode = image.add(std::move(attributes), size);
  for (int64_t done = 0; done < size;) {
    const std::optional<tar::Extent> extent = layer.read_extent();
    if (!extent) break;  // The rest is a hole.
    if (extent->offset < done || std::ssize(extent->bytes) > size - extent->offset)
      throw Error(Code::invalid_argument, "its map of holes is not valid");
    image.write(inode, extent->offset, extent->bytes);
    done = extent->offset + std::ssize(extent->bytes);
  }
  return inode.nid;
}

Nid add_symlink(Image& image, Attributes attributes, const char* link) {
  const std::string_view target = link == nullptr ? "" : link;
  if (target.empty() || target.size() >= PATH_MAX)
    throw Error(Code::invalid_argument, "its target is empty or too long");
  const Inode inode = image.add(std::move(attributes), std::ssize(target));
  image.write(inode, 0, target);
  return inode.nid;
}

void apply_entry(Image& image, Tree& tree, tar::Reader& layer, tar::Entry entry,
                 const std::string& path) {
  const auto [folder, name] = split_path(path);
  if (name == kOpaqueMarker) return tree.make_opaque(folder);
  if (path.starts_with(kAufsPrefix)) return;
  if (name.starts_with(kWhiteoutPrefix))
    return tree.white_out(cat(folder, '/', name.substr(kWhiteoutPrefix.size())));
  if (const char* target = archive_entry_hardlink(entry)) return tree.add_hard_link(path, target);

  const FileType type = type_of(entry);
  Attributes attributes = attributes_of(entry);
  if (type == FileType::directory) return tree.add_directory(path, std::move(attributes));
  // This device is how overlayfs itself writes a whiteout.
  if (type == FileType::character && attributes.device == 0) return tree.white_out(path);
  const int64_t size = type == FileType::regular ? archive_entry_size(entry) : 0;
  const Nid nid = type == FileType::symlink
                      ? add_symlink(image, std::move(attributes), archive_entry_symlink(entry))
                      : add_content(image, layer, std::move(attributes), size);
  tree.add_file(path, nid, type);
}

}  // namespace

void apply_layer(const Fd& image, tar::Reader& layer, const std::function<void(tar::Entry)>& admit,
                 const std::stop_token& stop) {
  Image extended{image, stop};
  Tree tree{extended};
  Totals totals = totals_of(image);
  while (tar::Entry entry = layer.next()) {
    extended.throw_if_stopped();
    admit(entry);
    ++totals.entries;
    totals.bytes += std::max<int64_t>(archive_entry_size(entry), 0);
    const std::string path = tar::name_of(entry);
    try {
      apply_entry(extended, tree, layer, entry, path);
    } catch (const Error& error) {
      if (error.code() != Code::invalid_argument && error.code() != Code::too_large) throw;
      throw Error(error.code(), "cannot add ", quote(path), " to the image: ", error.what());
    }
    // `umoci insert` omits the padding after a layer's last entry. Missing data has been noticed by
    // now, so that is all that a truncated layer can lack here.
    if (!layer.skip()) break;
  }
  tree.write();
  extended.commit(totals);
}

}  // namespace space::erofs

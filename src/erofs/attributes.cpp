#include "erofs/attributes.hpp"

#include <limits>
#include <map>

namespace space::erofs {

namespace {

constexpr size_t kMaxXattrBytes = 64 * kKiB;

// EROFS stores the start of an attribute's name as a number. An ACL's name has nothing after it.
struct XattrPrefix {
  std::string_view text;
  uint8_t number;

  bool is_acl() const { return !text.ends_with('.'); }
  bool matches(std::string_view name) const {
    return is_acl() ? name == text : name.starts_with(text) && name != text;
  }
};
constexpr std::array<XattrPrefix, 5> kXattrPrefixes{{{"user.", 1},
                                                     {"system.posix_acl_access", 2},
                                                     {"system.posix_acl_default", 3},
                                                     {"trusted.", 4},
                                                     {"security.", 6}}};

// Overlayfs would obey its own attributes, as the image is its lower layer. An SELinux label means
// something only on the host that made the layer.
bool is_dropped(std::string_view name) {
  return name.starts_with("trusted.overlay.") || name == "security.selinux";
}

// An ACL is the version number 2, followed by entries of 8 bytes.
bool is_valid_acl(std::string_view value) {
  return value.size() % 8 == sizeof(uint32_t) && load<uint32_t>(value) == 2;
}

std::string encode_xattrs(tar::Entry entry) {
  // An archive may hold each attribute twice, in two notations.
  std::map<std::string_view, std::string_view> given;
  archive_entry_xattr_reset(entry);
  const char* key = nullptr;
  const void* bytes = nullptr;
  for (size_t size = 0; archive_entry_xattr_next(entry, &key, &bytes, &size) == ARCHIVE_OK;)
    given.try_emplace(key, static_cast<const char*>(bytes), size);

  std::string xattrs;
  for (const auto& [name, value] : given) {
    const auto* prefix = std::ranges::find_if(
        kXattrPrefixes, [&](const XattrPrefix& known) { return known.matches(name); });
    if (prefix == kXattrPrefixes.end() || is_dropped(name)) continue;
    if (name.size() > kMaxNameLength || (prefix->is_acl() && !is_valid_acl(value)))
      throw Error(Code::invalid_argument, "its extended attribute ", quote(name), " is not valid");
    const std::string_view rest = name.substr(prefix->text.size());
    const XattrEntry stored{static_cast<uint8_t>(rest.size()), prefix->number,
                            static_cast<uint16_t>(value.size())};
    xattrs += cat(bytes_of(stored), rest, value);
    xattrs.resize(round_up(std::ssize(xattrs), kXattrAlignment));
    if (xattrs.size() > kMaxXattrBytes)
      throw Error(Code::too_large, "it has over ", kMaxXattrBytes / kKiB,
                  " KiB of extended attributes");
  }
  return xattrs;
}

uint32_t checked_id(int64_t id) {
  if (id < 0 || id >= std::numeric_limits<uint32_t>::max())
    throw Error(Code::invalid_argument, "its owner or group ", id, " is out of range");
  return static_cast<uint32_t>(id);
}

// Linux keeps the low byte of the minor number below the major number, and the rest above it.
uint32_t encode_device(tar::Entry entry) {
  const dev_t major = archive_entry_rdevmajor(entry);
  const dev_t minor = archive_entry_rdevminor(entry);
  if (major >= 1 << 12 || minor >= 1 << 20)
    throw Error(Code::invalid_argument, "its device number is out of range");
  return static_cast<uint32_t>((minor & 0xff) | major << 8 | (minor >> 8) << 20);
}

}  // namespace

Attributes attributes_of(tar::Entry entry) {
  const FileType type = type_of(entry);
  const mode_t permissions = type == FileType::symlink ? 0777 : archive_entry_perm(entry) & 07777;
  const bool has_device = type == FileType::character || type == FileType::block;
  return {.mode = static_cast<uint16_t>(archive_entry_filetype(entry) | permissions),
          .uid = checked_id(archive_entry_uid(entry)),
          .gid = checked_id(archive_entry_gid(entry)),
          .mtime = archive_entry_mtime(entry),
          .mtime_nsec = static_cast<uint32_t>(archive_entry_mtime_nsec(entry)),
          .device = has_device ? encode_device(entry) : 0,
          .xattrs = encode_xattrs(entry)};
}

void describe(tar::Entry entry, const Attributes& attributes) {
  archive_entry_set_mode(entry, attributes.mode);
  archive_entry_set_uid(entry, attributes.uid);
  archive_entry_set_gid(entry, attributes.gid);
  archive_entry_set_mtime(entry, attributes.mtime, 0);
  const uint32_t device = attributes.device;
  archive_entry_set_rdevmajor(entry, device >> 8 & 0xfff);
  archive_entry_set_rdevminor(entry, (device & 0xff) | (device >> 20) << 8);
  for (std::string_view rest = attributes.xattrs; !rest.empty();) {
    const auto stored = load<XattrEntry>(rest);
    const size_t size = sizeof(stored) + stored.name_length + stored.value_size;
    if (size > rest.size()) throw damaged("an extended attribute is cut short");
    const auto* prefix = std::ranges::find(kXattrPrefixes, stored.prefix, &XattrPrefix::number);
    if (prefix != kXattrPrefixes.end() && !prefix->is_acl()) {
      const std::string name = cat(prefix->text, rest.substr(sizeof(stored), stored.name_length));
      archive_entry_xattr_add_entry(
          entry, name.c_str(), rest.substr(size - stored.value_size).data(), stored.value_size);
    }
    rest.remove_prefix(
        std::min<size_t>(round_up(static_cast<int64_t>(size), kXattrAlignment), rest.size()));
  }
}

FileType type_of(tar::Entry entry) {
  switch (archive_entry_filetype(entry)) {
    case AE_IFREG:
      return FileType::regular;
    case AE_IFDIR:
      return FileType::directory;
    case AE_IFCHR:
      return FileType::character;
    case AE_IFBLK:
      return FileType::block;
    case AE_IFIFO:
      return FileType::fifo;
    case AE_IFLNK:
      return FileType::symlink;
    default:
      throw Error(Code::invalid_argument, "it is of an unknown type");
  }
}

}  // namespace space::erofs

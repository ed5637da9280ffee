#include "guest/disks.hpp"

#include "base/error.hpp"

namespace space::guest {

fs::path find_disk(const std::optional<std::string>& label) {
  // Offsets in the ext4 superblock. Both ext4 and EROFS put their superblock at byte 1024.
  constexpr size_t kMagic = 0x38;
  constexpr size_t kLabel = 0x78;
  for (char letter = 'a';; ++letter) {
    fs::path device = cat("/dev/vd", letter);
    std::string block(kLabel + 17, '\0');
    check(::pread(open_file(device, O_RDONLY).get(), block.data(), block.size() - 1, 1024), "read ",
          device);
    // Rule out EROFS's magic number first, because its superblock could match ext4's by chance.
    const bool is_ext4 =
        !block.starts_with("\xe2\xe1\xf5\xe0") && block.substr(kMagic, 2) == "\x53\xef";
    if (is_ext4 ? label == &block[kLabel] : !label) return device;
  }
}

}  // namespace space::guest

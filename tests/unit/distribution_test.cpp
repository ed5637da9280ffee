#include "cli/doctor/distribution.hpp"

#include "support.hpp"

namespace space::cli {
namespace {

TEST(Distribution, APackageIsNamedAsItsFamilyNamesIt) {
  const auto install = [](std::string_view os_release) {
    return Distribution{os_release, "/none"}.install({"libnss3-tools", "nss-tools"});
  };
  EXPECT_EQ(install("ID=ubuntu\nID_LIKE=debian\n"), "sudo apt-get install libnss3-tools");
  EXPECT_EQ(install("ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\n"),
            "sudo dnf install nss-tools");
  EXPECT_EQ(install(""), "install what Debian calls libnss3-tools");
}

TEST(Distribution, AModuleIsLoadedIfItIsThereAndInstalledIfNot) {
  const TempFolder temp;
  const fs::path modules = temp.path() / "6.8.0-50-generic";
  make_folder(modules);
  replace_file(modules / "modules.dep", "kernel/drivers/net/veth.ko.zst:\n");
  const Distribution ubuntu{"ID=ubuntu\nID_LIKE=debian\n", modules};
  EXPECT_EQ(ubuntu.provide_module("veth"), "sudo modprobe veth");
  EXPECT_EQ(ubuntu.provide_module("erofs"),
            "sudo apt-get install linux-modules-extra-6.8.0-50-generic && sudo modprobe erofs");
  EXPECT_EQ(Distribution("ID=debian\n", modules).provide_module("erofs"),
            "sudo apt-get install linux-image-amd64 && sudo reboot");
  EXPECT_THAT(Distribution("ID=debian\n", temp.path()).provide_module("erofs"),
              testing::HasSubstr("after a kernel upgrade, reboot"));
}

}  // namespace
}  // namespace space::cli

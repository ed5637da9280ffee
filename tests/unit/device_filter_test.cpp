#include "runtime/host/device_filter.hpp"

#include "base/defer.hpp"
#include "base/mount.hpp"
#include "base/subprocess.hpp"
#include "runtime/host/mounts.hpp"
#include "support.hpp"

namespace space {

// The black-box tests cover only the cgroup version that the host uses. This test covers cgroup v2,
// which can be mounted on any host.
TEST(DeviceFilter, LeavesOnlyDevNullOnCgroupV2) {
  if (::geteuid() != 0) GTEST_SKIP() << "cgroups need root";
  runtime::in_private_mounts([] {
    mount_new("tmpfs", "/run", 0);
    const bool is_v2_host = fs::exists("/sys/fs/cgroup/cgroup.controllers");
    const fs::path root = is_v2_host ? "/sys/fs/cgroup" : "/run/cgroup";
    if (!is_v2_host) mount_new("cgroup2", root, 0);
    const fs::path group = root / ("space-test-" + new_uuid());
    make_folder(group);
    const Defer remove{[&] { ::rmdir(group.c_str()); }};
    const auto read_in_group = [&](const char* device) {
      run_tool(
          {"sh", "-c", R"(echo $$ > "$0/cgroup.procs" && exec head -c 1 "$1")", group, device});
    };

    read_in_group("/dev/zero");
    runtime::deny_devices_v2(group);
    read_in_group("/dev/null");
    EXPECT_THAT(error_of([&] { read_in_group("/dev/zero"); }).what(),
                testing::HasSubstr("Operation not permitted"));
  });
}

}  // namespace space

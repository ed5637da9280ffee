// Checks the requests that SPACE sends to Firecracker against the documented API of release 1.16,
// the oldest supported one. The sources are src/firecracker/swagger/firecracker.yaml and
// docs/jailer.md in Firecracker's repository.
#include <set>

#include "runtime/firecracker/requests.hpp"
#include "support.hpp"

namespace space::runtime::firecracker {
namespace {

// The schema: the fields of each object, and their types. "!" marks a required field, "[T" an array
// of T, and "a|b" the allowed strings. Firecracker rejects fields that it does not know.
const std::map<std::string, std::map<std::string, std::string>> kApi{
    {"Config",
     {{"boot-source", "!BootSource"},
      {"drives", "![Drive"},
      {"machine-config", "Machine"},
      {"cpu-config", "CpuConfig"},
      {"network-interfaces", "[Interface"},
      {"balloon", "Balloon"},
      {"entropy", "Entropy"}}},
    {"BootSource",
     {{"kernel_image_path", "!string"}, {"initrd_path", "string"}, {"boot_args", "string"}}},
    {"Machine",
     {{"vcpu_count", "!integer"},
      {"mem_size_mib", "!integer"},
      {"smt", "boolean"},
      {"track_dirty_pages", "boolean"},
      {"huge_pages", "None|2M"}}},
    {"CpuConfig", {{"cpuid_modifiers", "[CpuidLeaf"}}},
    {"CpuidLeaf",
     {{"leaf", "!string"},
      {"subleaf", "!string"},
      {"flags", "!integer"},
      {"modifiers", "![CpuidRegister"}}},
    {"CpuidRegister", {{"register", "!eax|ebx|ecx|edx"}, {"bitmap", "!string"}}},
    {"Drive",
     {{"drive_id", "!string"},
      {"is_root_device", "!boolean"},
      {"is_read_only", "boolean"},
      {"path_on_host", "string"},
      {"cache_type", "Unsafe|Writeback"},
      {"io_engine", "Sync|Async"},
      {"rate_limiter", "Limiter"}}},
    {"Interface",
     {{"iface_id", "!string"},
      {"host_dev_name", "!string"},
      {"guest_mac", "string"},
      {"rx_rate_limiter", "Limiter"},
      {"tx_rate_limiter", "Limiter"}}},
    {"Limiter", {{"bandwidth", "Bucket"}, {"ops", "Bucket"}}},
    {"Bucket", {{"size", "!integer"}, {"refill_time", "!integer"}, {"one_time_burst", "integer"}}},
    {"Balloon",
     {{"amount_mib", "!integer"},
      {"deflate_on_oom", "!boolean"},
      {"free_page_reporting", "boolean"}}},
    {"Entropy", {{"rate_limiter", "Limiter"}}},
    {"PATCH /vm", {{"state", "!Paused|Resumed"}}},
    {"PUT /snapshot/create",
     {{"snapshot_path", "!string"}, {"mem_file_path", "!string"}, {"snapshot_type", "Full|Diff"}}},
    {"PUT /snapshot/load",
     {{"snapshot_path", "!string"},
      {"mem_backend", "Backend"},
      {"track_dirty_pages", "boolean"},
      {"resume_vm", "boolean"}}},
    {"Backend", {{"backend_type", "!File|Uffd"}, {"backend_path", "!string"}}}};

bool conforms(const json::value& value, std::string type) {
  if (type.starts_with('!')) type.erase(0, 1);
  if (type == "string") return value.is_string();
  if (type == "boolean") return value.is_bool();
  if (type == "integer") return value.is_int64() && value.get_int64() >= 0;
  if (type.starts_with('[')) {
    return value.is_array() && std::ranges::all_of(value.get_array(), [&](const auto& item) {
             return conforms(item, type.substr(1));
           });
  }
  if (!kApi.contains(type))
    return value.is_string() &&
           std::ranges::count(split(type, '|'), std::string_view{value.get_string()}) == 1;
  if (!value.is_object()) return false;
  size_t known = 0;
  for (const auto& [name, field_type] : kApi.at(type)) {
    const json::value* field = value.get_object().if_contains(name);
    if (field == nullptr ? field_type.starts_with('!') : !conforms(*field, field_type))
      return false;
    known += field == nullptr ? 0 : 1;
  }
  return known == value.get_object().size();
}

TEST(FirecrackerApi, SchemaCheckRejectsInvalidBodies) {
  for (const char* body : {"{}", R"({"state":"paused"})", R"({"state":"Paused","x":1})", "[]"}) {
    EXPECT_FALSE(conforms(parse_json(body, "it"), "PATCH /vm")) << body;
  }
}

TEST(FirecrackerApi, EveryRequestIsDocumented) {
  for (const http::Request& request :
       {pause_request(), resume_request(), save_request(SnapshotKind::full),
        save_request(SnapshotKind::diff), load_request()}) {
    EXPECT_TRUE(conforms(parse_json(request.body, "it"), cat(request.method, ' ', request.target)))
        << request.body;
  }
}

TEST(FirecrackerApi, TheConfigurationIsDocumentedAndKeepsOurPromises) {
  const json::value config = configuration({.vcpu = 32, .memory_mib = 8192}, {1000, 100, 50});
  EXPECT_TRUE(conforms(config, "Config")) << to_text(config);
  EXPECT_EQ(config.at_pointer("/machine-config/vcpu_count"), 32);
  EXPECT_EQ(config.at_pointer("/drives/0/is_read_only"), true);
  EXPECT_EQ(config.at_pointer("/drives/1/cache_type"), "Writeback");
  EXPECT_EQ(to_text(config.at_pointer("/drives/1/rate_limiter/ops")),
            R"({"size":30000,"refill_time":30000})");
  EXPECT_EQ(config.at_pointer("/network-interfaces/0/tx_rate_limiter/bandwidth/size"), 50 * kMiB);
  EXPECT_EQ(config.at_pointer("/balloon/free_page_reporting"), true);
}

TEST(FirecrackerApi, NestedVirtualisationIsHidden) {
  const json::value expected = parse_json(R"([
    {"leaf": "0x1", "subleaf": "0x0", "flags": 0,
     "modifiers": [{"register": "ecx", "bitmap": "0bxxxxxxxxxxxxxxxxxxxxxxxxxx0xxxxx"}]},
    {"leaf": "0x80000001", "subleaf": "0x0", "flags": 0,
     "modifiers": [{"register": "ecx", "bitmap": "0bxxxxxxxxxxxxxxxxxxxxxxxxxxxxx0xx"}]}])",
                                          "it");
  EXPECT_EQ(to_text(configuration({}, {}).at_pointer("/cpu-config/cpuid_modifiers")),
            to_text(expected));
}

TEST(FirecrackerApi, TheCommandLineIsDocumented) {
  const std::set<std::string> jailer_flags{"--id",  "--exec-file",       "--uid",
                                           "--gid", "--chroot-base-dir", "--netns"};
  const std::set<std::string> firecracker_flags{"--api-sock", "--level",
                                                "--config-file"};  // Never --no-seccomp.
  const Jail jail{SandboxId::generate(), 1234, "/base"};
  for (const Start start : {Start::boot, Start::wait_for_snapshot}) {
    const std::vector<std::string> argv = command_line(jail, start);
    std::map<std::string, std::string> flags;
    const std::set<std::string>* allowed = &jailer_flags;
    for (size_t i = 1; i < argv.size(); i += 2) {
      if (argv[i] == "--") {
        allowed = &firecracker_flags;
        ++i;
      }
      EXPECT_TRUE(allowed->contains(argv.at(i))) << argv[i];
      flags[argv[i]] = argv.at(i + 1);
    }
    EXPECT_THAT(flags["--id"], testing::MatchesRegex("[A-Za-z0-9-]{1,64}"));
    EXPECT_EQ(flags["--uid"] + flags["--gid"], "12341234");
    EXPECT_EQ(jail.root(), cat("/base/firecracker/", flags["--id"], "/root"));
    EXPECT_EQ(flags.contains("--config-file"), start == Start::boot);
  }
}

TEST(FirecrackerApi, VersionsOutsideTheRangeAreRefused) {
  EXPECT_EQ(supported_version("fc", "Firecracker v1.16.0\n\nmore\n"), "1.16.0");
  EXPECT_EQ(supported_version("fc", "Jailer v1.17.0-dev\n"), "1.17.0-dev");
  for (const char* output : {"Firecracker v1.15.1", "Firecracker v1.9.1", "Firecracker v2.14.0", "",
                             "v", "true (GNU coreutils) 9.1"}) {
    EXPECT_THAT(error_of([&] { supported_version("fc", output); }).what(),
                testing::HasSubstr("needs 1.16"))
        << output;
  }
}

}  // namespace
}  // namespace space::runtime::firecracker

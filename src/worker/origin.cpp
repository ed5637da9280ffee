#include "worker/origin.hpp"

namespace space::worker {
namespace {

// The other flags come and go with the host's kernel, and no program depends on them.
bool is_instruction_set(std::string_view flag) {
  constexpr std::array kFamilies{"adx",    "aes",    "amx",      "avx",     "bmi",
                                 "f16c",   "fma",    "fsgsbase", "gfni",    "movbe",
                                 "pclmul", "popcnt", "rdrand",   "rdseed",  "sha",
                                 "sse",    "ssse",   "vaes",     "vpclmul", "xsave"};
  return std::ranges::any_of(kFamilies,
                             [flag](const char* family) { return flag.starts_with(family); });
}

std::vector<std::string> read_cpu() {
  const std::string listing = read_file("/proc/cpuinfo");
  std::vector<std::string> found;
  for (const std::string_view line : split(listing, '\n')) {
    const std::string_view value = trim(line.substr(line.find(':') + 1));
    if (line.starts_with("vendor_id")) found.emplace_back(value);
    if (!line.starts_with("flags")) continue;
    for (const std::string_view flag : split(value, ' ')) {
      if (is_instruction_set(flag)) found.emplace_back(flag);
    }
    break;
  }
  return found;
}

}  // namespace

const std::vector<std::string>& host_cpu() {
  static const std::vector<std::string> cpu = read_cpu();
  return cpu;
}

void require_fit(const Origin& origin, const runtime::Runtime& runtime) {
  const auto refusal = [](const auto&... problem) {
    return Error(Code::failed_precondition, "the snapshot was taken on ", problem...)
        .with("reason", "snapshot_incompatible");
  };
  if (const std::string title = runtime.traits().title; origin.title != title) {
    throw refusal(origin.title, ", and this server runs ", title, ": start it with --runtime ",
                  name_of(origin.engine));
  }
  std::vector<std::string> missing = origin.cpu;
  std::erase_if(missing,
                [](const std::string& flag) { return std::ranges::count(host_cpu(), flag) > 0; });
  if (!missing.empty()) {
    throw refusal(
        "a CPU with ", join(missing, ", "),
        ", which this host lacks: to go on with its files alone, stop and start the sandbox");
  }
}

}  // namespace space::worker

#include "node/storage/relatives.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace space::node {

std::vector<fs::path> closest_relatives(const std::vector<std::string>& lineage,
                                        const std::vector<fs::path>& candidates) {
  constexpr size_t kMaxRelatives = 4;
  const std::set<std::string> ancestors{lineage.begin(), lineage.end()};
  // Among equals, prefer the one that has had the fewest changes of its own.
  std::multimap<std::pair<int64_t, int64_t>, fs::path, std::greater<>> ranked;
  for (const fs::path& candidate : candidates) {
    const std::optional<ChunkIndex::Head> head = ChunkIndex::load_head(candidate);
    if (!head) continue;
    const int64_t common = std::ranges::count_if(
        head->lineage, [&](const std::string& name) { return ancestors.contains(name); });
    if (common > 0) ranked.emplace(std::pair{common, -int64_t{head->generation}}, candidate);
  }
  std::vector<fs::path> relatives;
  for (const auto& [rank, path] : ranked) {
    if (relatives.size() < kMaxRelatives) relatives.push_back(path);
  }
  return relatives;
}

}  // namespace space::node

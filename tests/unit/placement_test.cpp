#include "model/node.hpp"
#include "support.hpp"

namespace space {
namespace {

Node empty_node() {
  return {.id = NodeId::generate(),
          .host = {Engine::gvisor, "gVisor", {"AuthenticAMD", "avx2"}},
          .report = {.memory_mib = 4096, .free_mib = 4096, .overcommit = 2}};
}

TEST(Placement, ASnapshotNeedsItsEngineAndEveryInstructionThatItSaw) {
  const Node node = empty_node();
  const auto fits = [&](HostProfile saved) {
    return !filter_node({.saved_on = std::move(saved)}, node);
  };
  EXPECT_TRUE(fits({Engine::gvisor, "gVisor", {"AuthenticAMD"}}));
  EXPECT_FALSE(fits({Engine::gvisor, "gVisor", {"AuthenticAMD", "avx512f"}}));
  EXPECT_FALSE(fits({Engine::gvisor, "gVisor", {"GenuineIntel"}}));
  EXPECT_FALSE(fits({Engine::qemu, "QEMU on KVM", {"AuthenticAMD"}}));
}

TEST(Placement, ACordonedNodeTakesOnlyWhatIsBoundToIt) {
  Node node = empty_node();
  node.is_cordoned = true;
  EXPECT_EQ(filter_node({}, node), "is cordoned");
  EXPECT_FALSE(filter_node({.required = node.id}, node));
  EXPECT_TRUE(filter_node({.required = NodeId::generate()}, node));
}

TEST(Placement, ACachedImageOutweighsALittleFreeMemoryButNotALackOfRoom) {
  const PlacementRequest request{.file_digest = std::string(64, 'a')};
  const Node plain = empty_node();
  Node cached = empty_node();
  cached.report.images = {std::string(NodeReport::kImageDigits, 'a')};
  EXPECT_GT(score_node(request, cached, 512), score_node(request, plain, 0));
  EXPECT_LT(score_node(request, cached, 8192), score_node(request, plain, 4096));
}

}  // namespace
}  // namespace space

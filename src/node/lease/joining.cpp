#include <memory>
#include <utility>
#include <vector>

#include "base/crypto.hpp"
#include "base/json_file.hpp"
#include "base/log.hpp"
#include "node/lease/lease_client.hpp"

namespace space::node {

namespace {

constexpr const char* kMembershipFile = "node.json";

Task<Membership> ask_to_join(const std::vector<std::string>& controllers,
                             const std::string& token) {
  const std::string nonce = new_secret();
  rpc::Remote unverified{controllers, kControlName, nullptr};
  const AuthorityProof shown = co_await unverified.ask(AskAuthority{nonce});
  if (!secrets_equal(shown.proof, proof_of(token, nonce, shown.authority_pem)))
    throw Error(Code::unauthorized,
                "SPACE_JOIN_TOKEN is not the token of the cluster at --controller: `space node "
                "token` prints it");
  rpc::Remote controller{controllers, kControlName,
                         std::make_shared<http::PrivateTls>(shown.authority_pem)};
  co_return co_await controller.ask(Join{token});
}

}  // namespace

bool has_joined(const fs::path& data_dir) { return fs::exists(data_dir / kMembershipFile); }

Task<Membership> join_cluster(fs::path data_dir, std::vector<std::string> controllers,
                              std::string token, std::string cluster_id) {
  if (auto known = load_json_file<Membership>(data_dir / kMembershipFile))
    co_return std::move(*known);
  if (token.empty())
    throw Error(Code::invalid_argument, "set SPACE_JOIN_TOKEN to what `space node token` prints");
  std::string problem;
  for (;;) {
    try {
      const Membership membership = co_await ask_to_join(controllers, token);
      if (!cluster_id.empty() && cluster_id != membership.cluster_id)
        throw Error(Code::failed_precondition, data_dir,
                    " has the sandboxes of another installation than that of --controller");
      save_json_file(data_dir / kMembershipFile, membership);
      co_return membership;
    } catch (const Error& error) {
      if (error.code() != Code::unavailable) throw;
      if (std::exchange(problem, error.what()) != error.what())
        log::warn("waiting for --controller: ", problem);
    }
    co_await sleep_for(1s);
  }
}

}  // namespace space::node

#include "cli/client/checkpoints.hpp"

#include "cli/client/lookup.hpp"
#include "cli/client/remote_path.hpp"

namespace space::cli {

Task<std::string> find_checkpoint(ApiClient& api, std::string sandbox, std::string wanted) {
  const json::array snapshots = co_await api.list(sandbox_path(sandbox) + "/snapshots");
  co_return text_at(find_by_name_or_id(snapshots, wanted, "checkpoint", {"label"}), "id");
}

Task<std::string> fetch_patch(ApiClient& api, std::string sandbox, std::string checkpoint,
                              std::string folder) {
  constexpr size_t kMaxBytes = 256 * kMiB;
  const std::string id = co_await find_checkpoint(api, sandbox, std::move(checkpoint));
  if (!folder.starts_with('/')) {
    const RemotePath relative{sandbox_path(sandbox), folder.empty() ? "." : folder};
    const json::value found = co_await relative.stat(api);
    folder = text_at(found.at("entry"), "path");
  }
  ApiClient::Request request{"GET", cat(sandbox_path(sandbox), "/snapshots/", id,
                                        "/patch?path=", http::percent_encode(folder))};
  request.answer_timeout = 15min;
  const auto reply = co_await api.open(std::move(request));
  co_return co_await reply->reader().read_body(kMaxBytes);
}

}  // namespace space::cli

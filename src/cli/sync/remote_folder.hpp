#pragma once

#include "cli/client/remote_path.hpp"
#include "cli/sync/folder.hpp"

namespace space::cli::sync {

// A folder in a sandbox, reached through the files API. Calls may overlap.
class RemoteFolder final : public Folder {
 public:
  // `staging` is an empty folder for what is on its way in or out.
  RemoteFolder(ClientOptions client, RemotePath root, fs::path staging)
      : client_(std::move(client)), root_(std::move(root)), staging_(std::move(staging)) {}

  Task<Listing> list(std::string folder) override;
  // Downloads as one archive each folder of which most is wanted.
  Task<> prefetch(std::vector<std::string> paths) override;
  Task<Content> fetch(std::string path) override;
  Task<bool> remove(std::string path) override;
  Task<> deliver(std::vector<Delivery>& files) override;

 private:
  RemotePath locate(const std::string& path) const;
  ApiClient take_client();
  Task<json::value> call(std::string verb, std::string path);
  Task<Content> download(std::string path, std::string kind);
  Task<> fetch_archive(std::string folder);

  ClientOptions client_;
  RemotePath root_;
  fs::path staging_;
  std::vector<ApiClient> idle_;  // Each keeps one connection open.
  std::map<std::string, Listing> listed_;
  std::map<std::string, Content> fetched_;
  size_t downloads_ = 0;
};

}  // namespace space::cli::sync

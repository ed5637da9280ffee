#pragma once

#include <map>

#include "model/template.hpp"

namespace space::store {

class Connection;

// Queries on the releases of templates.
class ReleaseRecords {
 public:
  explicit ReleaseRecords(Connection& db) : db_(db) {}

  void save(const Release& release);
  std::optional<Release> find(const OrgId& org, const ReleaseId& id);
  // Returns the most recently wanted release, of any template, that was imported from `source`.
  std::optional<Release> find_by_source(const OrgId& org, const std::string& source);
  // Returns the newest release, of any template, whose `made_key` is `key`.
  std::optional<Release> find_by_cache_key(const OrgId& org, const std::string& key);
  // Returns the template's releases, newest first.
  std::vector<Release> list(const OrgId& org, const std::string& template_name);
  // Returns the `file_digest` of every release, with an organisation that has it.
  std::map<std::string, OrgId> all_files();
  // Returns the size of the images of an organisation and its federated subjects. A layer that
  // several images share counts once.
  int64_t stored_bytes(const OrgId& principal);
  void remove(const Release& release);
  // Removes the releases that no tag, sandbox or enabled pool uses, and whose `wanted_at` is before
  // `time`.
  void remove_unused(Time time);

 private:
  Connection& db_;
};

}  // namespace space::store

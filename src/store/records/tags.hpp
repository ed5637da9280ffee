#pragma once

#include "model/template.hpp"

namespace space::store {

class Connection;

// Queries on the tags that name releases.
class TagRecords {
 public:
  explicit TagRecords(Connection& db) : db_(db) {}

  void save(const Tag& tag);
  std::optional<Tag> find(const OrgId& org, const std::string& template_name,
                          const std::string& name);
  // Returns the release's tags in order of name.
  std::vector<Tag> list(const ReleaseId& release);
  void remove(const Tag& tag);

 private:
  Connection& db_;
};

}  // namespace space::store

#pragma once

#include "model/accounts.hpp"

namespace space::store {

class Connection;

// Queries on organisations.
class OrgRecords {
 public:
  explicit OrgRecords(Connection& db) : db_(db) {}

  void save(const Org& org);
  std::optional<Org> find(const OrgId& id);
  std::optional<Org> find_by_slug(const std::string& slug);
  // Returns the organisations, oldest first, except those that stand for federated subjects.
  std::vector<Org> list();
  // Returns the organisation whose quota `org` uses: the one that acts for `org` if `org` stands
  // for a federated subject, and otherwise `org` itself.
  OrgId principal_of(const OrgId& org);

 private:
  Connection& db_;
};

}  // namespace space::store

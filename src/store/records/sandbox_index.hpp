#pragma once

#include "model/search_terms.hpp"
#include "store/records/listing.hpp"

namespace space::store {

class Connection;

// The table `sandbox_terms`, which lists for each search term its sandboxes in order of creation. A
// term is stored as a hash that includes the organisation, so every row has the same small size.
class SandboxIndex {
 public:
  explicit SandboxIndex(Connection& db) : db_(db) {}

  static std::string key_of(const OrgId& org, const std::string& term);
  // Replaces the terms `before` by those that `sandbox` has now.
  void update(const Sandbox& sandbox, const SearchTerms& before);
  // Returns the key of a term that has about the fewest sandboxes, or of any term if all have very
  // many. `terms` must not be empty.
  std::string rarest_key(const OrgId& org, const SearchTerms& terms);

 private:
  Connection& db_;
};

}  // namespace space::store

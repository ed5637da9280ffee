#include "store/records/sandbox_index.hpp"

#include "base/crypto.hpp"
#include "store/rows.hpp"

namespace space::store {

std::string SandboxIndex::key_of(const OrgId& org, const std::string& term) {
  return sha256_hex(cat(org, ' ', term)).substr(0, 32);
}

void SandboxIndex::update(const Sandbox& sandbox, const SearchTerms& before) {
  const SearchTerms after = search_terms(sandbox);
  std::vector<std::string> gone;
  std::vector<std::string> added;
  std::ranges::set_difference(before, after, std::back_inserter(gone));
  std::ranges::set_difference(after, before, std::back_inserter(added));
  const auto key = [&](const std::string& term) { return key_of(sandbox.org_id, term); };
  // Most changes replace one term by another, which takes one statement.
  while (!gone.empty() && !added.empty()) {
    post(db_,
         "UPDATE sandbox_terms SET term = ?4 WHERE term = ?1 AND created_at = ?2 AND sandbox_id = "
         "?3",
         key(gone.back()), sandbox.created_at, sandbox.id, key(added.back()));
    gone.pop_back();
    added.pop_back();
  }
  for (const std::string& term : gone) {
    post(db_, "DELETE FROM sandbox_terms WHERE term = ?1 AND created_at = ?2 AND sandbox_id = ?3",
         key(term), sandbox.created_at, sandbox.id);
  }
  for (const std::string& term : added) {
    post(db_, "INSERT INTO sandbox_terms VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING", key(term),
         sandbox.created_at, sandbox.id);
  }
}

std::string SandboxIndex::rarest_key(const OrgId& org, const SearchTerms& terms) {
  // Counting stops at a bound, which rises until some term stays below it. So this costs about as
  // much as the rarest term has rows, however common the others are.
  constexpr int64_t kMaxBound = 16'384;
  for (int64_t bound = 64; terms.size() > 1 && bound <= kMaxBound; bound *= 16) {
    for (const std::string& term : terms) {
      const auto count = column<int64_t>(
          db_,
          "SELECT COUNT(*) FROM (SELECT 1 FROM sandbox_terms WHERE term = ?1 LIMIT ?2) AS found",
          key_of(org, term), bound);
      if (count.at(0) < bound) return key_of(org, term);
    }
  }
  return key_of(org, *terms.begin());
}

}  // namespace space::store

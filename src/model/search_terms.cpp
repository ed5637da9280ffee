#include "model/search_terms.hpp"

#include "model/lifecycle.hpp"

namespace space {
namespace {

// Few sandboxes are between stable states at any time, so they share a term, which saves writes.
std::string state_term(SandboxState state) {
  return cat("state ", is_stable(state) ? name_of(state) : "changing");
}

std::string name_term(std::string_view name) { return cat("name ", name); }

std::string metadata_term(std::string_view key, std::string_view value) {
  return cat("metadata ", key.size(), ' ', key, value);
}

}  // namespace

SearchTerms search_terms(const Sandbox& sandbox) {
  if (sandbox.state == SandboxState::deleted) return {};
  SearchTerms terms{state_term(sandbox.state)};
  for (const auto& [key, value] : sandbox.spec.metadata)
    terms.insert(metadata_term(key, metadata_text(value)));
  if (const auto& name = sandbox.spec.name) terms.insert(name_term(*name));
  if (const auto& e2b = sandbox.spec.e2b)
    terms.insert(
        {kE2bTerm, e2b_template_term(e2b->template_id), e2b_state_term(sandbox.seems_running())});
  return terms;
}

SearchTerms search_terms(const SandboxFilter& filter) {
  SearchTerms terms;
  for (const auto& [key, value] : filter.metadata) terms.insert(metadata_term(key, value));
  if (filter.name) terms.insert(name_term(*filter.name));
  if (const auto state = parse_enum<SandboxState>(filter.state.value_or("")))
    terms.insert(state_term(*state));
  return terms;
}

}  // namespace space

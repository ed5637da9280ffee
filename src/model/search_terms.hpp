// The terms by which a listing finds sandboxes without reading all the others. A term only narrows
// a search, so the caller still checks each sandbox that it finds.
#pragma once

#include <set>

#include "model/sandbox.hpp"

namespace space {

using SearchTerms = std::set<std::string>;

// Returns the terms under which a sandbox is found. A deleted sandbox has none. The terms are
// stored, so a change to them needs a migration that rebuilds the index.
SearchTerms search_terms(const Sandbox& sandbox);
// Returns the terms that every sandbox has if it matches `filter`.
SearchTerms search_terms(const SandboxFilter& filter);

// A sandbox that was created through E2B's API has these terms too.
constexpr const char* kE2bTerm = "e2b";
inline std::string e2b_template_term(std::string_view id) { return cat("e2b template ", id); }
inline std::string e2b_state_term(bool runs) { return runs ? "e2b running" : "e2b paused"; }

}  // namespace space

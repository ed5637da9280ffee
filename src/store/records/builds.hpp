#pragma once

#include "model/template.hpp"
#include "store/records/listing.hpp"

namespace space::store {

class Connection;

// Queries on template builds and their logs.
class BuildRecords {
 public:
  explicit BuildRecords(Connection& db) : db_(db) {}

  // Leaves the build's log as it is.
  void save(const Build& build);
  std::optional<Build> find(const OrgId& org, const BuildId& id);
  std::optional<Build> find(const BuildId& id);
  // Returns one page of the template's builds, newest first.
  std::vector<Build> list(const OrgId& org, const std::string& template_name, const Position& after,
                          size_t limit);
  // The same, for all of the organisation's templates.
  std::vector<Build> list(const OrgId& org, const Position& after, size_t limit);
  std::vector<Build> list_unfinished();
  // Replaces the build's whole log.
  void save_log(const BuildId& id, const std::vector<LogLine>& log);
  // Returns the build's log. The build must exist.
  std::vector<LogLine> log(const BuildId& id);
  // Removes the builds that were last updated before `time`. A build stays for as long as its
  // release does, because its id is a name for that release.
  void remove_older_than(Time time);

 private:
  Connection& db_;
};

}  // namespace space::store

#pragma once

#include "model/template.hpp"

namespace space::store {

class Connection;

// Queries on templates.
class TemplateRecords {
 public:
  explicit TemplateRecords(Connection& db) : db_(db) {}

  void save(const Template& saved);
  std::optional<Template> find(const OrgId& org, const std::string& name);
  // Returns one page of templates in order of name, starting after the name `after`.
  std::vector<Template> list(const OrgId& org, const std::string& after, size_t limit);
  // Also removes the template's releases, tags, pools, policies and ended builds.
  void remove(const Template& removed);

 private:
  Connection& db_;
};

}  // namespace space::store

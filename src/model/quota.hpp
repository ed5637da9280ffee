#pragma once

#include <optional>

#include "model/operation.hpp"

namespace space {

// What an organisation holds, or may hold.
struct ResourceUsage {
  int64_t sandboxes = 0;  // All that have not failed or been deleted.
  int64_t starting = 0;   // Those of them that are waiting for a machine.
  int64_t vcpu = 0;       // These two, of sandboxes that have a machine or are getting one.
  int64_t memory_mib = 0;
  int64_t storage_mib = 0;

  static ResourceUsage of(const Sandbox& sandbox);
  ResourceUsage apart_from_queue() const { return {sandboxes, 0, vcpu, memory_mib, storage_mib}; }
  ResourceUsage operator+(const ResourceUsage& other) const;
  ResourceUsage operator*(int64_t times) const;
  ResourceUsage operator-(const ResourceUsage& other) const { return *this + other * -1; }
  bool operator==(const ResourceUsage&) const = default;
};

// What is left out has no limit.
struct Quota {
  std::optional<int64_t> sandboxes;
  std::optional<int64_t> vcpu;
  std::optional<int64_t> memory_mib;
  std::optional<int64_t> storage_mib;

  Quota or_else(const Quota& fallback) const;
  // Throws Code::quota_exceeded if something that grows would pass its limit. So an organisation
  // that is over one can still do whatever does not add to it.
  void require_room(const ResourceUsage& held, const ResourceUsage& more) const;
};
BOOST_DESCRIBE_STRUCT(Quota, (), (sandboxes, vcpu, memory_mib, storage_mib))

void validate(const Quota& quota);

// What an operation would add, if it began now.
ResourceUsage cost_of(const Sandbox& sandbox, OperationKind kind, const Arguments& arguments);

}  // namespace space

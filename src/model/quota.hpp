#pragma once

#include <optional>

#include "model/operation.hpp"

namespace space {

// Amounts of the resources that quotas limit: what an organisation uses, or a change in that.
struct ResourceUsage {
  int64_t sandboxes = 0;  // Sandboxes that have not failed or been deleted.
  int64_t starting = 0;   // Sandboxes that are waiting for a machine.
  // vCPUs and memory count for sandboxes that have a machine, are getting one, or were preempted.
  // They stop counting as soon as a stop or a delete begins.
  int64_t vcpu = 0;
  int64_t memory_mib = 0;
  int64_t storage_mib = 0;

  static ResourceUsage of(const Sandbox& sandbox);
  // Returns a copy in which `starting` is zero.
  ResourceUsage without_starting() const { return {sandboxes, 0, vcpu, memory_mib, storage_mib}; }
  ResourceUsage operator+(const ResourceUsage& other) const;
  ResourceUsage operator*(int64_t times) const;
  ResourceUsage operator-(const ResourceUsage& other) const { return *this + other * -1; }
  bool operator==(const ResourceUsage&) const = default;
};

// An organisation's limits. An unset member means no limit.
struct Quota {
  std::optional<int64_t> sandboxes;
  std::optional<int64_t> vcpu;
  std::optional<int64_t> memory_mib;
  std::optional<int64_t> storage_mib;

  // Returns this quota, with its unset members taken from `fallback`.
  Quota or_else(const Quota& fallback) const;
  // Throws Code::quota_exceeded if adding `more` to `held` would exceed a limit. Only amounts that
  // grow are checked, so an organisation that is over a limit can still do whatever does not add to
  // that amount.
  void require_room(const ResourceUsage& held, const ResourceUsage& more) const;
};
BOOST_DESCRIBE_STRUCT(Quota, (), (sandboxes, vcpu, memory_mib, storage_mib))

void validate(const Quota& quota);

// Returns the usage that an operation would add if it began now.
ResourceUsage cost_of(const Sandbox& sandbox, OperationKind kind, const Arguments& arguments);

}  // namespace space

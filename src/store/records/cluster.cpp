#include "store/records/cluster.hpp"

#include "store/rows.hpp"

namespace space::store {
namespace {

const Table<Cluster> kCluster{"cluster"};

}  // namespace

void ClusterRecords::save(const Cluster& cluster) { kCluster.save(db_, cluster); }

std::optional<Cluster> ClusterRecords::find() { return kCluster.one(db_, ""); }

}  // namespace space::store

#pragma once

#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/model/settings.hpp"

namespace waybill::engine {

// The marker file that binds a payload store to a database.
inline constexpr const char* store_marker_file = "waybill-store";

// Makes this node an active member. Fails if its installation or its payload store differs from that of the
// other nodes. Must run within ClusterStore::run_exclusively().
Result<std::unique_ptr<Cluster>> join_cluster(ClusterStore& cluster_store, PayloadStore& store,
                                              const NodeSettings& settings, const ClusterMember& self);

}  // namespace waybill::engine

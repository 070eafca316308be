#pragma once

#include <memory>

#include "gateway/interfaces/cluster.hpp"

namespace waybill::db {

class Connector;

// The store has its own connections, so that a busy node is not mistaken for a dead one.
std::unique_ptr<ClusterStore> make_cluster_store(std::shared_ptr<Connector> connector);

}  // namespace waybill::db

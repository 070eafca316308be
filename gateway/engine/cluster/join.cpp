#include "gateway/engine/cluster/join.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>

namespace waybill::engine {
namespace {

// A node that dies during the check is marked as lost well within this time.
constexpr std::chrono::seconds store_check_timeout{10};

std::unexpected<Error> make_store_not_shared_error(const PayloadStore& store, const ClusterMember& other) {
  return fail(Code::configuration,
              fmt::format("this node cannot join: its payload store {} is not the one that the node {} uses; "
                          "give all nodes the same `payloads`, a shared directory or an S3 bucket",
                          store.get_location(), escape_unprintable(other.name)));
}

// A store without a marker file is adopted only if no payload would be lost: it is new, or was restored from
// a backup.
Status check_store_adoptable(ClusterStore& cluster_store, PayloadStore& store,
                             const std::optional<InstallationRecord>& installation) {
  for (const auto id : WB_TRY(cluster_store.sample_stored_blobs())) {
    const auto source = store.find({id, 0, 1}).open();
    const auto first_chunk = source->next();
    if (first_chunk) continue;
    if (first_chunk.error().retry) return std::unexpected(first_chunk.error());
    return fail(
        Code::configuration,
        fmt::format("this node cannot join: {} is not the database's payload store, since {}; point "
                    "`payloads` at that store. If its payloads are lost for good, put a file named {} "
                    "in the new one, holding {}",
                    store.get_location(), first_chunk.error().message, store_marker_file,
                    (installation ? installation->store_id : Id()).text()));
  }
  return {};
}

// Returns the id of the store.
Result<Id> check_store(ClusterStore& cluster_store, PayloadStore& store, const std::string& subject_prefix,
                       const std::optional<InstallationRecord>& installation) {
  const auto marker_content = WB_TRY(store.read_marker_file(store_marker_file));
  const auto id = Id::parse(trim(marker_content.value_or("")));
  if (id == (installation ? installation->store_id : Id())) return *id;
  for (const auto& member : WB_TRY(cluster_store.list_members())) {
    if (member.state != NodeState::lost) return make_store_not_shared_error(store, member);
  }
  // Retention would delete the other database's payloads as orphans.
  if (marker_content) {
    return fail(
        Code::configuration,
        fmt::format("this node cannot join: the payload store {} belongs to another database, or this "
                    "one has moved on to another store; point `payloads` at this database's own. If "
                    "no other database needs it, remove the file {} from it",
                    store.get_location(), store_marker_file));
  }
  WB_TRY(check_store_adoptable(cluster_store, store, installation));
  // A new id, so that a node that still uses the former store is rejected.
  const auto new_store_id = Id::make();
  WB_TRY(cluster_store.save_installation({subject_prefix, new_store_id}));
  WB_TRY(store.write_marker_file(store_marker_file, new_store_id.text() + '\n'));
  return new_store_id;
}

// A copy of the store has the same id. Only a newly written marker file proves that the store is shared.
Status verify_shared_store(Cluster& cluster, const PayloadStore& store) {
  const auto has_checked = [&](const ClusterMember& other) {
    return other.checked_node_id == cluster.get_node_id();
  };
  for (const auto& unresponsive : WB_TRY(cluster.wait_for_peers(has_checked, store_check_timeout)))
    spdlog::warn("the node {} cannot read its payload store", escape_unprintable(unresponsive.name));
  const auto mismatched_nodes = WB_TRY(cluster.wait_for_peers(
      [&](const ClusterMember& other) { return !has_checked(other) || other.found_marker_file; },
      Duration::zero()));
  return mismatched_nodes.empty() ? Status() : make_store_not_shared_error(store, mismatched_nodes.front());
}

}  // namespace

Result<std::unique_ptr<Cluster>> join_cluster(ClusterStore& cluster_store, PayloadStore& store,
                                              const NodeSettings& settings, const ClusterMember& self) {
  const auto subject_prefix = settings.prefix + '.' + settings.installation;
  const auto installation = WB_TRY(cluster_store.load_installation());
  // An embedded database has no other node, so it adopts this node's settings.
  if (installation && installation->subject_prefix != subject_prefix && !settings.database_url.empty()) {
    return fail(
        Code::configuration,
        fmt::format("this node cannot join: the database belongs to {}, and this node is {}; give all "
                    "nodes the same `prefix` and `installation`",
                    escape_unprintable(installation->subject_prefix), subject_prefix));
  }
  const auto store_id = WB_TRY(check_store(cluster_store, store, subject_prefix, installation));
  if (!installation || installation->subject_prefix != subject_prefix)
    WB_TRY(cluster_store.save_installation({subject_prefix, store_id}));

  const auto marker_file_name = Cluster::get_marker_file_name(self.id);
  WB_TRY(store.write_marker_file(marker_file_name, self.name + '\n'));
  auto cluster = std::make_unique<Cluster>(cluster_store, store, self);
  const auto verification_status = verify_shared_store(*cluster, store);
  WB_TRY(store.remove_marker_file(marker_file_name));
  WB_TRY(verification_status);
  cluster->set_state(NodeState::active);
  // The next joining node must see this one as active.
  WB_TRY(cluster->wait_for_heartbeat());
  return cluster;
}

}  // namespace waybill::engine

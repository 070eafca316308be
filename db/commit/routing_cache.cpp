#include "db/commit/routing_cache.hpp"

namespace waybill::db {

void RoutingCache::refresh(Session& session) {
  congested_listeners_.clear();
  congested_queues_.clear();
  std::int64_t epoch = 0;
  std::int64_t last_listener_id = 0;
  for (auto row : session.execute("SELECT * FROM begin_routing()")) {
    const auto row_kind = row.read_string_view();
    const auto number = row.read_int64();
    if (row_kind == "epoch") epoch = number;
    if (row_kind == "last_listener") last_listener_id = number;
    if (row_kind == "congested_listener") congested_listeners_[number] = row.read_string();
    if (row_kind == "congested_lane") congested_queues_.insert(row.read_string());
  }
  if (epoch != epoch_) clear();
  epoch_ = epoch;
  if (last_listener_id == last_listener_id_) return;
  for (auto row : session.execute(
           "SELECT id, kind, subject FROM listeners WHERE id > $1::bigint AND kind <> 'unclaimed'",
           last_listener_id_)) {
    const auto id = row.read_int64();
    listener_kinds_[id] = row.read_enum<ListenerKind>();
    subject_index_.add(row.read_string_view(), id);
  }
  last_listener_id_ = last_listener_id;
}

void RoutingCache::clear() {
  epoch_ = last_listener_id_ = 0;
  subject_index_ = {};
  listener_kinds_.clear();
  unclaimed_listener_ids_.clear();
}

std::vector<RoutingCache::Target> RoutingCache::find_targets(Session& session, const Message& message) {
  std::vector<Target> matched_targets;
  bool is_claimed = false;
  for (const auto id : subject_index_.match(message.subject)) {
    const auto kind = listener_kinds_.at(id);
    const bool is_certified = kind == ListenerKind::certified;
    if (!is_certified || message.routing_mode != Message::RoutingMode::observers_only)
      matched_targets.push_back({id, kind});
    is_claimed = is_claimed || is_certified;
  }
  if (!is_claimed && message.routing_mode == Message::RoutingMode::retain_if_unmatched) {
    matched_targets.push_back(
        {get_or_create_unclaimed_listener(session, message.subject), ListenerKind::unclaimed});
  }
  return matched_targets;
}

SubscriberCounts RoutingCache::count_subscribers(std::string_view subject) const {
  SubscriberCounts counts;
  for (const auto id : subject_index_.match(subject)) {
    const auto kind = listener_kinds_.at(id);
    if (kind == ListenerKind::reliable) ++counts.reliable_count;
    if (kind != ListenerKind::certified) continue;
    ++counts.certified_count;
    if (const auto congested_listener = congested_listeners_.find(id);
        congested_listener != congested_listeners_.end())
      counts.congested_listener = congested_listener->second;
  }
  return counts;
}

std::int64_t RoutingCache::get_or_create_unclaimed_listener(Session& session, const std::string& subject) {
  if (const auto cached = unclaimed_listener_ids_.find(subject); cached != unclaimed_listener_ids_.end())
    return cached->second;
  const auto rows = session.execute(R"(
      INSERT INTO listeners (name, subject, kind) VALUES ('unclaimed:' || $1::text, $1, 'unclaimed')
      ON CONFLICT (name) DO UPDATE SET kind = excluded.kind RETURNING id)",
                                    subject);
  return unclaimed_listener_ids_[subject] = rows.front().read_int64();
}

}  // namespace waybill::db

#include "db/cluster/notifications.hpp"

namespace waybill::db {

std::string serialize_notification(const ClusterNotification& notification, const std::string& sender_id) {
  // PostgreSQL limits a NOTIFY payload to less than 8,000 bytes.
  constexpr std::size_t max_payload_bytes = 7900;
  auto payload = sender_id + (notification.membership_changed ? " ?" : "");
  const auto prefix_size = payload.size();
  for (const auto id : notification.removed_listeners) payload += " r" + std::to_string(id);
  for (const auto id : notification.listeners) payload += " l" + std::to_string(id);
  for (const auto id : notification.conversations) payload += " c" + id.text();
  return notification.has_overflowed || payload.size() > max_payload_bytes
             ? payload.substr(0, prefix_size) + " *"
             : payload;
}

void merge_notification(ClusterNotification& notification, std::string_view payload,
                        const std::string& receiver_id) {
  const auto tokens = split(payload, ' ');
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    const auto token = tokens[i];
    if (token == "?") notification.membership_changed = true;
    if (token.empty() || tokens.front() == receiver_id) continue;
    if (token == "*") notification.has_overflowed = true;
    if (const auto number = parse_integer(token.substr(1)))
      (token.starts_with('r') ? notification.removed_listeners : notification.listeners).insert(*number);
    if (const auto id = Id::parse(token.substr(1))) notification.conversations.insert(*id);
  }
}

}  // namespace waybill::db

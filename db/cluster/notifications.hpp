#pragma once

#include "gateway/interfaces/cluster.hpp"

// Encodes a ClusterNotification as the payload of a NOTIFY.
namespace waybill::db {

std::string serialize_notification(const ClusterNotification& notification, const std::string& sender_id);
// Merges `payload` into `notification`, skipping invalid tokens. If `receiver_id` sent it, only the
// membership flag is merged.
void merge_notification(ClusterNotification& notification, std::string_view payload,
                        const std::string& receiver_id);

}  // namespace waybill::db

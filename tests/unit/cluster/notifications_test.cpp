#include "db/cluster/notifications.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace waybill::db {
namespace {

ClusterNotification round_trip_notification(const ClusterNotification& sent, const std::string& receiver_id) {
  ClusterNotification received;
  merge_notification(received, serialize_notification(sent, "sender"), receiver_id);
  return received;
}

RC_GTEST_PROP(ClusterNotification, RoundTripsOrFallsBackToWildcard,
              (std::set<std::int64_t> listeners, bool membership_changed)) {
  ClusterNotification sent{.listeners = std::move(listeners),
                           .removed_listeners = *rc::gen::arbitrary<std::set<std::int64_t>>(),
                           .membership_changed = membership_changed};
  for (int count = *rc::gen::inRange(0, 300); count > 0; --count) sent.conversations.insert(Id::make());
  const auto text = serialize_notification(sent, "sender");
  RC_ASSERT(text.size() < 8000U);
  const auto expected = text.ends_with('*') ? ClusterNotification{.has_overflowed = true,
                                                                  .membership_changed = membership_changed}
                                            : sent;
  RC_ASSERT(round_trip_notification(sent, "other") == expected);
  RC_ASSERT(round_trip_notification(sent, "sender") ==
            ClusterNotification{.membership_changed = membership_changed});
}

TEST(ClusterNotification, IgnoresMalformedPayloads) {
  ClusterNotification received;
  for (const auto* text : {"", " ", "a  b", "a l", "a c1234x", "a l99999999999999999999"})
    merge_notification(received, text, "me");
  EXPECT_EQ(received, ClusterNotification());
}

}  // namespace
}  // namespace waybill::db

#include "gateway/engine/bridges/inbound.hpp"

#include <algorithm>
#include <set>

#include "gateway/engine/bridges/inbound_publisher.hpp"
#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/engine/trading_index.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine {
namespace {

// Also bounds the shutdown delay.
constexpr Duration receive_timeout{200};

}  // namespace

Result<std::unique_ptr<InboundFlow>> InboundFlow::open(const BridgeContext& bridge_context,
                                                       AssignedIds& assigned_ids) {
  WB_TRY(bridge_context.context.conversation_store.check_writable());
  auto consumer = WB_TRY(bridge_context.connector.open_consumer());
  WB_TRY(assigned_ids.begin_connection());
  return std::make_unique<InboundFlow>(bridge_context, assigned_ids, std::move(consumer));
}

Result<Duration> InboundFlow::run_once() {
  if (const auto reason = get_pause_reason(); !reason.empty()) {
    // Only disconnecting ends a subscription, and returns what was prefetched.
    if (is_subscribed_) return make_transient_error(Code::configuration, reason);
    WB_TRY(consumer_->keep_alive({}));
    return receive_timeout;
  }
  if (!std::exchange(is_subscribed_, true)) WB_TRY(consumer_->subscribe());
  auto batch = WB_TRY(consumer_->receive(receive_timeout));
  WB_TRY(assigned_ids_.remove_expired());
  WB_TRY(assigned_ids_.assign_ids(batch));
  defer_to_preserve_order(batch);
  // A queue that all partners share cannot apply back pressure for one of them.
  const bool is_blocked = is_window_blocked();
  if (now() >= retry_at_ || (is_blocked && !last_retry_failed_)) {
    WB_TRY(consumer_->keep_alive(deferred_messages_));
    std::ranges::move(batch, std::back_inserter(deferred_messages_));
    batch = std::exchange(deferred_messages_, {});
    retry_at_ = now() + std::chrono::seconds(1);
    WB_TRY(publish_batch(std::move(batch), is_blocked ? WatermarkMode::ignore : WatermarkMode::enforce));
    last_retry_failed_ = is_blocked && !deferred_messages_.empty();
  } else {
    WB_TRY(publish_batch(std::move(batch), WatermarkMode::enforce));
  }
  return Duration();
}

std::string InboundFlow::get_warning() const {
  return is_subscribed_ ? consumer_->get_warning() : get_pause_reason();
}

std::string InboundFlow::get_pause_reason() const {
  if (bridge_context_.context.is_suspended()) return "the gateway is suspended until `waybill resume`";
  // Every message would be rejected.
  if (bridge_context_.context.get_trading_index()->get_config().agreements.empty())
    return "it takes no messages until a trading configuration with an agreement is applied";
  return "";
}

// Prevents a request from overtaking deferred requests for the same partner.
void InboundFlow::defer_to_preserve_order(std::vector<InboundBusMessage>& batch) {
  if (deferred_messages_.empty() || batch.empty()) return;
  std::set<std::string> deferred_partners;
  for (const auto& bus_message : deferred_messages_)
    deferred_partners.insert(bus_message.fields.get(field::to));
  deferred_partners.erase("");
  for (auto& bus_message : std::exchange(batch, {})) {
    const bool must_wait = bus_message.suffix == Suffix::initiator_request &&
                           deferred_partners.contains(bus_message.fields.get(field::to));
    (must_wait ? deferred_messages_ : batch).push_back(std::move(bus_message));
  }
}

bool InboundFlow::is_window_blocked() const {
  std::uint64_t deferred_bytes = 0;
  for (const auto& bus_message : deferred_messages_) deferred_bytes += bus_message.body.size;
  return consumer_->has_shared_window() &&
         (std::ssize(deferred_messages_) >= limits::bridge_window_messages / 2 ||
          deferred_bytes >= limits::bridge_window_bytes / 2);
}

Status InboundFlow::publish_batch(std::vector<InboundBusMessage> batch, WatermarkMode watermarks) {
  if (batch.empty()) return {};
  auto& context = bridge_context_.context;
  Status keep_alive_status;
  const auto is_storage_available = run_with_heartbeat(
      [&] {
        return publish_inbound_messages(
            bridge_context_, bridge_context_.publisher.copy_with_watermark_mode(watermarks), batch);
      },
      [&] {
        if (keep_alive_status) keep_alive_status = consumer_->keep_alive(batch);
        if (keep_alive_status) keep_alive_status = consumer_->keep_alive(deferred_messages_);
      });
  WB_TRY(keep_alive_status);
  std::vector<InboundBusMessage> committed;
  for (auto& bus_message : batch)
    (bus_message.result_fields.empty() ? deferred_messages_ : committed).push_back(std::move(bus_message));
  WB_TRY(consumer_->acknowledge(committed));
  WB_TRY(assigned_ids_.release_ids(committed));
  // Disconnecting lets the broker redeliver the deferred messages to a node that can reach the database.
  return is_storage_available || context.cluster.is_single_node()
             ? Status()
             : context.conversation_store.check_writable();
}

}  // namespace waybill::engine

#include "gateway/engine/bridges/outbound.hpp"

#include <map>

#include "gateway/engine/cluster/cluster.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::engine {
namespace {

using namespace std::chrono_literals;

// How long a crashed node's messages stay leased. The lease is renewed while they are being sent.
constexpr Duration bridge_lease_duration = 8s;
// The interval of polling for expired leases and consumer acknowledgments.
constexpr Duration bridge_poll_interval = 200ms;
constexpr Duration bridge_check_interval = 3s;
// For a message whose destination fails while others work.
constexpr Duration min_destination_retry_delay = 1s;
constexpr Duration max_destination_retry_delay = 30s;

Time get_far_future_time() { return now() + limits::max_duration; }

std::uint64_t estimate_wire_size(const OutboundBusMessage& bus_message) {
  // Estimates for the protocol's headers and for the framing of each field.
  constexpr std::size_t message_overhead_bytes = 512;
  constexpr std::size_t field_overhead_bytes = 16;
  auto size = bus_message.body.size + message_overhead_bytes;
  for (const auto& [name, value] : bus_message.fields)
    size += name.size() + value.size() + field_overhead_bytes;
  return size;
}

Result<OutboundBusMessage> encode_body(OutboundBusMessage bus_message, const std::string& subject,
                                       const formats::Settings& format) {
  if (format.format == formats::Format::raw) return bus_message;
  WB_TRY(formats::check_size(bus_message.body.size));
  auto payload = WB_TRY(read_all(*bus_message.body.open(), bus_message.body.size));
  auto content = WB_TRY(formats::encode({subject, bus_message.fields, std::move(payload)}, format));
  bus_message.fields.set_all(content.fields);
  bus_message.body = Stream::of(std::move(content.payload));
  return bus_message;
}

}  // namespace

// The claimed deliveries, grouped by the result of preparing them.
struct OutboundFlow::Batch {
  std::vector<OutboundBusMessage> bus_messages;
  // Parallel to `bus_messages`.
  std::vector<DeliveryId> delivery_ids;
  std::vector<DeliveryId> over_size_limit;
  std::vector<std::pair<DeliveryId, Error>> preparation_failures;
};

Result<std::unique_ptr<OutboundFlow>> OutboundFlow::open(const BridgeContext& bridge_context) {
  auto producer = WB_TRY(bridge_context.connector.open_producer());
  auto& listeners = bridge_context.context.listeners;
  WB_TRY(listeners.upsert(bridge_context.get_listener_spec()));
  const auto listener = WB_TRY(listeners.find(bridge_context.get_listener_spec().name));
  return std::make_unique<OutboundFlow>(bridge_context, std::move(producer), listener.id);
}

OutboundFlow::OutboundFlow(const BridgeContext& bridge_context, std::unique_ptr<BusProducer> producer,
                           std::int64_t listener)
    : bridge_context_(bridge_context),
      deliveries_(bridge_context.context.deliveries),
      producer_(std::move(producer)),
      ack_tracker_(producer_->get_ack_tracker()),
      listener_id_(listener) {
  bridge_context.context.cluster.set_leader_candidacy(leader_role_, true);
}

OutboundFlow::~OutboundFlow() { bridge_context_.context.cluster.set_leader_candidacy(leader_role_, false); }

Result<Duration> OutboundFlow::run_once() {
  auto& cluster = bridge_context_.context.cluster;
  if (bridge_context_.context.is_suspended() || !cluster.is_leader(leader_role_)) {
    WB_TRY(check_connection());
    return bridge_poll_interval;
  }
  if (ack_tracker_ != nullptr && !std::exchange(has_requeued_lost_, true)) WB_TRY(requeue_lost());
  WB_TRY(producer_->fence_other_senders());
  const auto claimed_at = now();
  // Bypasses PullDispatcher, which parks a message after too many leases: here a failure is never caused by
  // the message.
  const auto claimed = WB_TRY(deliveries_.claim(
      {listener_id_, "", limits::bridge_window_messages, claimed_at, claimed_at + bridge_lease_duration}));
  WB_TRY(claimed.empty() ? check_connection() : send_batch(claimed, claimed_at));
  WB_TRY(reconcile_broker_state(claimed.empty()));
  return claimed.empty() && next_ack_poll_at_ != Time() ? bridge_poll_interval : Duration();
}

Result<OutboundBusMessage> OutboundFlow::prepare_message(const Delivery& delivery) const {
  const auto address = bridge_context_.context.policy.installation.parse(delivery.subject);
  if (!address) return fail(Code::internal, "a bridge does not carry " + delivery.subject);
  OutboundBusMessage bus_message{{delivery.id.sequence, delivery.message},
                                 address->standard,
                                 address->suffix,
                                 delivery.fields,
                                 delivery.payload.to_stream()};
  bus_message.fields.set(field::standard, address->standard);
  bus_message.fields.set(field::message, delivery.message.text());
  if (estimate_wire_size(bus_message) <= producer_->get_max_message_bytes()) {
    // A missing payload must fail here, for this message only, and not in the middle of the batch.
    WB_TRY(bus_message.body.open()->next());
    auto encoded_message = encode_body(bus_message, delivery.subject, bridge_context_.format);
    if (encoded_message ? estimate_wire_size(*encoded_message) <= producer_->get_max_message_bytes()
                        : encoded_message.error().code != Code::too_large)
      return encoded_message;
  }
  bus_message.fields.set(field::payload_url, "/v1/messages/" + delivery.message.text() + "/payload");
  bus_message.fields.set(field::payload_size, std::to_string(delivery.payload.size()));
  bus_message.body = {};
  return encode_body(std::move(bus_message), delivery.subject, bridge_context_.format);
}

std::string OutboundFlow::get_warning() const { return now() < warning_until_ ? warning_ : ""; }

Status OutboundFlow::check_connection() {
  std::vector<OutboundBusMessage> empty_batch;
  return producer_->send(empty_batch, [] { return Status(); });
}

Status OutboundFlow::send_batch(const std::vector<Delivery>& claimed, Time claimed_at) {
  std::vector<DeliveryId> ids;
  ids.reserve(claimed.size());
  for (const auto& delivery : claimed) ids.push_back(delivery.id);
  DeliveryLease lease(deliveries_, std::move(ids), claimed_at, bridge_lease_duration);
  if (!lease.check()) WB_TRY(lease.renew());
  Batch batch;
  auto send_status = run_with_heartbeat([&] { return transmit_batch(claimed, lease, batch); },
                                        [&] { std::ignore = lease.renew(); });
  WB_TRY(settle_batch(batch));
  return send_status ? producer_->clear_confirmed() : send_status;
}

Status OutboundFlow::transmit_batch(const std::vector<Delivery>& claimed, const DeliveryLease& lease,
                                    Batch& batch) {
  std::uint64_t batch_bytes = 0;
  for (const auto& delivery : claimed) {
    if (batch_bytes >= limits::max_bridge_batch_bytes) {
      batch.over_size_limit.push_back(delivery.id);
    } else if (auto bus_message = prepare_message(delivery)) {
      batch_bytes += bus_message->body.size;
      batch.delivery_ids.push_back(delivery.id);
      batch.bus_messages.push_back(*std::move(bus_message));
    } else {
      batch.preparation_failures.emplace_back(delivery.id, bus_message.error());
    }
  }
  return producer_->send(batch.bus_messages, [&] { return lease.check(); });
}

Status OutboundFlow::settle_batch(const Batch& batch) {
  const auto transition_function = bridge_context_.context.make_delivery_transition_function();
  std::vector<DeliveryRef> published_refs;
  std::map<Duration, std::vector<DeliveryId>> released_by_delay{{Duration(), batch.over_size_limit}};
  for (std::size_t i = 0; i < batch.bus_messages.size(); ++i) {
    const auto& bus_message = batch.bus_messages[i];
    const auto& id = batch.delivery_ids[i];
    if (bus_message.is_published) {
      published_refs.push_back(bus_message.delivery_ref);
    } else if (bus_message.failure) {
      const auto delay =
          compute_backoff(min_destination_retry_delay, max_destination_retry_delay, id.attempt);
      released_by_delay[delay].push_back(id);
      warning_ = bus_message.failure->message;
      warning_until_ = std::max(warning_until_, now() + delay + min_destination_retry_delay);
    } else {
      released_by_delay[Duration()].push_back(id);
    }
  }
  WB_TRY(ack_tracker_ ? deliveries_.mark_in_broker(listener_id_, published_refs, get_far_future_time())
                      : deliveries_.confirm_in_broker(listener_id_, published_refs, transition_function));
  for (const auto& [id, error] : batch.preparation_failures) {
    // An unavailable payload store is not caused by the message, and must not park it.
    if (error.retry) released_by_delay[bridge_check_interval].push_back(id);
    if (!error.retry) WB_TRY(deliveries_.reject({id}, error.message, now(), transition_function));
  }
  for (const auto& [delay, ids] : released_by_delay) WB_TRY(deliveries_.release(ids, now() + delay));
  return {};
}

Status OutboundFlow::reconcile_broker_state(bool is_idle) {
  if (now() >= next_ack_poll_at_) {
    const auto consumed = ack_tracker_ ? WB_TRY(ack_tracker_->fetch_consumed()) : std::vector<DeliveryRef>();
    WB_TRY(deliveries_.confirm_in_broker(listener_id_, consumed,
                                         bridge_context_.context.make_delivery_transition_function()));
    WB_TRY(producer_->clear_confirmed());
    next_ack_poll_at_ =
        std::ssize(consumed) >= limits::bridge_window_messages ? Time() : now() + bridge_poll_interval;
  }
  if (!is_idle || now() < next_check_at_) return {};
  const auto listener =
      WB_TRY(bridge_context_.context.listeners.find(bridge_context_.get_listener_spec().name));
  if (listener.id != listener_id_) return fail(Code::not_found, "its listener was removed");
  const auto started_at = now();
  if (ack_tracker_ != nullptr && listener.backlog_count > WB_TRY(ack_tracker_->count_messages()))
    WB_TRY(requeue_lost());
  // Limits scans of a long backlog to about 5% of the time.
  next_check_at_ = now() + bridge_check_interval + 20 * (now() - started_at);
  return {};
}

// Messages that the broker still has are marked again with a time after `cutoff`; the others are lost, and
// are requeued.
Status OutboundFlow::requeue_lost() {
  const auto cutoff = get_far_future_time();
  WB_TRY(ack_tracker_->list_messages([&](const std::vector<DeliveryRef>& page) -> Status {
    WB_TRY(deliveries_.mark_in_broker(listener_id_, page, get_far_future_time()));
    return {};
  }));
  for (bool has_more = true; has_more;)
    has_more = !WB_TRY(deliveries_.requeue_lost(listener_id_, cutoff, now())).empty();
  return {};
}

}  // namespace waybill::engine

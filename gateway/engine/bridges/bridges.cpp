#include "gateway/engine/bridges/bridges.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "gateway/engine/bridges/decoding.hpp"
#include "gateway/engine/bridges/inbound.hpp"
#include "gateway/engine/bridges/outbound.hpp"

namespace waybill::engine {
namespace {

using namespace std::chrono_literals;

constexpr Duration min_reconnect_delay = 100ms;
constexpr Duration max_reconnect_delay = 5s;

Result<formats::Settings> parse_format_settings(const BridgeSettings& bridge) {
  const auto& configured_format = bridge.format;
  formats::Settings format{.format = *parse_enum<formats::Format>(configured_format.name),
                           .translation = configured_format.field_map};
  if (!configured_format.payload_field.empty()) format.payload_field = configured_format.payload_field;
  if (!configured_format.packed_field.empty()) format.packed_field = configured_format.packed_field;
  format.other_fields =
      parse_enum<formats::OtherFields>(configured_format.other_fields).value_or(format.other_fields);
  if (const auto validation = formats::validate_settings(format); !validation)
    return fail(Code::configuration, "the bridge " + bridge.name + ": " + validation.error().message);
  return format;
}

}  // namespace

// One direction of a bridge. Owns a connection, and reconnects after any failure.
template <typename Flow>
class ReconnectingFlow : NonCopyable {
 public:
  using OpenFunction = std::function<Result<std::unique_ptr<Flow>>()>;
  // Receives the flow's warning while it is connected, and otherwise the error.
  using StatusCallback = std::function<void(const Result<std::string>&)>;

  ReconnectingFlow(OpenFunction open_flow, StatusCallback on_status)
      : open_flow_(std::move(open_flow)), on_status_(std::move(on_status)) {}

  // Returns the delay before the next iteration.
  Duration run_iteration() {
    const auto delay = run_once();
    if (delay) {
      failure_count_ = 0;
      on_status_(flow_->get_warning());
      return *delay;
    }
    flow_.reset();
    on_status_(std::unexpected(delay.error()));
    return compute_backoff(min_reconnect_delay, max_reconnect_delay, ++failure_count_);
  }

  bool is_connected() const { return failure_count_ == 0; }
  void disconnect() { flow_.reset(); }

 private:
  Result<Duration> run_once() {
    if (!flow_) flow_ = WB_TRY(open_flow_());
    return flow_->run_once();
  }

  OpenFunction open_flow_;
  StatusCallback on_status_;
  std::unique_ptr<Flow> flow_;
  std::atomic<int> failure_count_ = 0;
};

class BridgeManager::Bridge : NonCopyable {
 public:
  explicit Bridge(BridgeContext bridge_context)
      : bridge_context_(std::move(bridge_context)),
        health_{bridge_context_.settings.name, std::string(to_string(bridge_context_.settings.kind)), false,
                connecting_reason, get_wall_time()} {}

  void start() {
    const std::scoped_lock lock(mutex_);
    receive_task_ = std::make_unique<PeriodicTask>([this] { return inbound_.run_iteration(); });
    send_task_ = std::make_unique<PeriodicTask>([this] { return outbound_.run_iteration(); });
  }

  void stop() {
    receive_task_.reset();
    inbound_.disconnect();
    std::unique_lock lock(mutex_);
    auto send_task = std::move(send_task_);
    lock.unlock();
    send_task.reset();
    outbound_.disconnect();
  }

  // New messages must not shorten the reconnect delay.
  void wake_sender() {
    const std::scoped_lock lock(mutex_);
    if (send_task_ && outbound_.is_connected()) send_task_->wake();
  }

  const BridgeContext& get_bridge_context() const { return bridge_context_; }

  BridgeHealth get_health() const {
    const std::scoped_lock lock(mutex_);
    auto snapshot = health_;
    if (snapshot.is_up) snapshot.reason = warnings_[0].empty() ? warnings_[1] : warnings_[0];
    return snapshot;
  }

 private:
  static constexpr const char* connecting_reason = "connecting";

  void report_status(std::size_t direction_index, const Result<std::string>& status) {
    const std::scoped_lock lock(mutex_);
    const auto warning = escape_unprintable(status.value_or(""));
    if (std::exchange(warnings_.at(direction_index), warning) != warning && !warning.empty())
      spdlog::warn("the bridge {}: {}", health_.name, warning);
    down_reasons_.at(direction_index) = status ? "" : escape_unprintable(status.error().message);
    const auto& down_reason =
        down_reasons_[0].empty() || (down_reasons_[0] == connecting_reason && !down_reasons_[1].empty())
            ? down_reasons_[1]
            : down_reasons_[0];
    if (down_reason == health_.reason) return;
    if (down_reason.empty()) {
      spdlog::info("the bridge {} is up", health_.name);
    } else if (down_reason != connecting_reason) {
      spdlog::warn("the bridge {} is down: {}", health_.name, down_reason);
    }
    if (health_.is_up != down_reason.empty()) health_.changed_at = get_wall_time();
    health_.is_up = down_reason.empty();
    health_.reason = down_reason;
  }

  const BridgeContext bridge_context_;
  mutable std::mutex mutex_;
  BridgeHealth health_;
  std::array<std::string, 2> down_reasons_{connecting_reason, connecting_reason};
  std::array<std::string, 2> warnings_;
  AssignedIds assigned_ids_{bridge_context_.context.listeners.get_bridge_receipts(),
                            bridge_context_.settings.name};
  ReconnectingFlow<InboundFlow> inbound_{[this] { return InboundFlow::open(bridge_context_, assigned_ids_); },
                                         std::bind_front(&Bridge::report_status, this, 0)};
  ReconnectingFlow<OutboundFlow> outbound_{[this] { return OutboundFlow::open(bridge_context_); },
                                           std::bind_front(&Bridge::report_status, this, 1)};
  std::unique_ptr<PeriodicTask> receive_task_;
  std::unique_ptr<PeriodicTask> send_task_;
};

BridgeManager::BridgeManager(Context& context, Publisher& publisher)
    : context_(context), publisher_(publisher) {
  publisher.set_bridge_decoder(std::bind_front(&BridgeManager::decode_message, this));
}

BridgeManager::~BridgeManager() { stop(); }

Status BridgeManager::add_bridge(const BridgeSettings& settings, BusConnector connector) {
  auto format = WB_TRY(parse_format_settings(settings));
  BridgeContext bridge_context{context_, publisher_, settings, std::move(connector), std::move(format)};
  WB_TRY(context_.listeners.upsert(bridge_context.get_listener_spec()));
  bridges_.push_back(std::make_unique<Bridge>(std::move(bridge_context)));
  return {};
}

Result<BridgeMessage> BridgeManager::decode_message(const std::string& bridge_name, Suffix suffix,
                                                    BridgeMessage message) const {
  for (const auto& bridge : bridges_) {
    const auto& bridge_context = bridge->get_bridge_context();
    if (bridge_context.settings.name != bridge_name) continue;
    WB_TRY(decode_body(bridge_context, message));
    WB_TRY(resolve_reference(bridge_context, suffix, message));
    return message;
  }
  return fail(Code::conflict,
              "this node has no bridge named " + quote(bridge_name) + " to decode the message");
}

void BridgeManager::start() {
  for (const auto& bridge : bridges_) bridge->start();
}

void BridgeManager::stop() {
  for (const auto& bridge : bridges_) bridge->stop();
}

// A bridge subscribes to all that the gateway publishes, so nearly every commit that notifies a listener
// concerns it.
void BridgeManager::wake_senders() {
  for (const auto& bridge : bridges_) bridge->wake_sender();
}

std::vector<BridgeHealth> BridgeManager::get_health() const {
  std::vector<BridgeHealth> statuses;
  statuses.reserve(bridges_.size());
  for (const auto& bridge : bridges_) statuses.push_back(bridge->get_health());
  return statuses;
}

}  // namespace waybill::engine

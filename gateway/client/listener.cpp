#include "gateway/client/listener.hpp"

#include <atomic>
#include <thread>

#include "gateway/base/thread_pool.hpp"
#include "gateway/client/address.hpp"
#include "gateway/client/limits.hpp"
#include "gateway/client/subscription.hpp"

namespace waybill::client {
namespace {

Status check_options(const ListenerOptions& options) {
  const auto make_config_error = [](const std::string& message) {
    return fail(Code::configuration, message);
  };
  if (options.name.empty() || !options.subject.empty()) WB_TRY(check_pattern(options.subject));
  for (const auto& name : {options.name, options.worker}) {
    if (!name.empty() && !is_valid_name(name)) {
      return make_config_error(quote(name) + " is not a name: use letters, digits, '.', '_' and '-'");
    }
  }
  if (options.name.empty() && options.give_up_backlog)
    return make_config_error("only a named listener has a backlog");
  if (options.tasks < 1 || options.dispatchers < 1 || options.count.value_or(1) < 1) {
    return make_config_error("a listener's tasks, dispatchers and count must be at least 1");
  }
  if (options.low_watermark_bytes >= options.high_watermark_bytes) {
    return make_config_error("a listener's low watermark must be below its high one");
  }
  return {};
}

class ListenerImpl final : public Listener {
 public:
  ListenerImpl(Gateway gateway, ListenerOptions options)
      : options_(std::move(options)),
        subscription_(std::move(gateway), options_),
        buffer_(std::make_shared<PrefetchBuffer>(options_)) {}
  ~ListenerImpl() override { std::ignore = close(); }

  Status start() {
    const auto subscribe_status = subscription_.subscribe({});
    if (!subscribe_status && !subscribe_status.error().retry) return subscribe_status;
    is_subscribed_ = subscribe_status.has_value();
    // An earlier process with the same worker name may have left leases, which these heartbeats would extend.
    if (!options_.worker.empty()) buffer_->mark_in_doubt();
    pull_thread_ = std::jthread([this] { run_pull_loop(); });
    settlement_thread_ = std::jthread([this] { run_settlement_loop(); });
    heartbeat_task_.emplace([this] { return send_heartbeat(); });
    return {};
  }

  Status run(const Handler& handler) override {
    {
      std::vector<std::jthread> dispatcher_threads;
      for (int i = 1; i < options_.dispatchers; ++i)
        dispatcher_threads.emplace_back([&] { run_dispatch_loop(handler); });
      run_dispatch_loop(handler);
    }
    return close();
  }

  Result<std::optional<Delivery>> receive(Duration timeout) override { return buffer_->pop(timeout); }

  void stop() override { buffer_->stop(); }

  Status close() override {
    const std::scoped_lock lock(close_mutex_);
    if (!pull_thread_.joinable()) return buffer_->get_stop_status();
    buffer_->stop();
    pull_thread_.join();
    if (!buffer_->wait_until_settled(limits::client_shutdown_timeout)) {
      buffer_->stop(make_transient_error(
          Code::no_http_response,
          "the last confirmations did not reach the gateway; those messages come again"));
    }
    is_closed_ = true;
    buffer_->close();
    settlement_thread_.join();
    heartbeat_task_.reset();
    // If this fails, the leases expire on their own.
    if (is_subscribed_) std::ignore = subscription_.release({.idle_timeout = limits::heartbeat_timeout});
    return buffer_->get_stop_status();
  }

 private:
  void run_dispatch_loop(const Handler& handler) {
    while (!buffer_->is_stopped()) {
      const auto popped = buffer_->pop(limits::max_pull_wait);
      if (popped && *popped) handle_message(handler, **popped);
    }
  }

  void handle_message(const Handler& handler, const Delivery& message) const {
    try {
      handler(message);
      if (options_.confirmation == Confirmation::automatic) message.confirm();
    } catch (const std::exception& error) {
      message.reject(error.what());
    } catch (...) {
      message.reject("the handler threw an exception");
    }
  }

  void run_pull_loop() {
    for (int failure_count = 0; !buffer_->is_stopped();) {
      const auto pull_status = pull_batch();
      if (pull_status) {
        failure_count = 0;
      } else if (!pull_status.error().retry) {
        buffer_->stop(pull_status);
      } else {
        if (++failure_count == 1) report_outage(pull_status.error());
        // The lost response may have contained messages; later messages must not overtake them.
        buffer_->mark_in_doubt();
        buffer_->sleep_unless_stopped(compute_backoff(limits::min_client_reconnect_delay,
                                                      limits::max_client_reconnect_delay, failure_count));
      }
    }
  }

  Status pull_batch() {
    WB_TRY(reconnect());
    const int capacity = buffer_->wait_for_capacity();
    if (capacity == 0) return {};
    const auto should_continue = [this](auto...) {
      return !buffer_->is_stopped() && !buffer_->is_in_doubt();
    };
    auto batch = subscription_.pull(
        capacity, {.on_progress = should_continue, .idle_timeout = 2 * limits::client_pull_timeout});
    if (batch) {
      if (batch->lost_count > 0 && options_.on_loss) options_.on_loss(batch->lost_count);
      buffer_->add(std::move(batch->messages));
    } else if (batch.error().code == Code::not_found && subscription_.is_reliable()) {
      is_subscribed_ = false;
      if (options_.on_loss) options_.on_loss(std::nullopt);
    } else if (should_continue()) {
      return std::unexpected(batch.error());
    }
    return {};
  }

  Status reconnect() {
    const CallOptions call_options{.idle_timeout = limits::client_shutdown_timeout};
    if (!is_subscribed_) WB_TRY(subscription_.subscribe(call_options));
    is_subscribed_ = true;
    if (!buffer_->is_in_doubt()) return {};
    buffer_->wait_until_settled(limits::heartbeat_timeout);
    WB_TRY(subscription_.release(call_options));
    buffer_->clear_in_doubt();
    return {};
  }

  void report_outage(const Error& error) const {
    if (options_.on_outage) options_.on_outage(error);
    if (subscription_.is_reliable() && options_.on_loss) options_.on_loss(std::nullopt);
  }

  void run_settlement_loop() {
    const auto is_open = [this](auto...) { return !is_closed_; };
    const CallOptions call_options{
        .on_progress = is_open, .on_retry = [&](const Error&, Duration delay) {
          std::this_thread::sleep_for(std::min<Duration>(delay, limits::heartbeat_interval));
          return is_open();
        }};
    while (const auto batch = buffer_->wait_for_settlement_batch()) {
      const auto stale_tokens = subscription_.settle(*batch, call_options);
      if (!stale_tokens) buffer_->stop(std::unexpected(stale_tokens.error()));
      buffer_->finish_settlement(*batch, stale_tokens.value_or(std::set<std::string>()));
    }
  }

  Duration send_heartbeat() {
    const auto heartbeat_time = PrefetchBuffer::Clock::now();
    if (buffer_->has_leases() && subscription_.send_heartbeat()) buffer_->extend_leases(heartbeat_time);
    return std::chrono::ceil<Duration>(heartbeat_time + limits::heartbeat_interval -
                                       PrefetchBuffer::Clock::now());
  }

  const ListenerOptions options_;
  Subscription subscription_;
  const std::shared_ptr<PrefetchBuffer> buffer_;
  bool is_subscribed_ = false;
  std::atomic<bool> is_closed_ = false;
  std::mutex close_mutex_;
  std::jthread pull_thread_;
  std::jthread settlement_thread_;
  std::optional<PeriodicTask> heartbeat_task_;
};

}  // namespace

Result<std::unique_ptr<Listener>> Listener::open(Gateway gateway, ListenerOptions options) {
  auto address = WB_TRY(Address::parse(options.subject));
  if (options.name.empty()) options.name = address.name;
  if (!address.name.empty() && address.name != options.name) {
    return fail(Code::configuration,
                "the listener is named both " + quote(address.name) + " and " + quote(options.name));
  }
  options.subject = std::move(address.subject);
  WB_TRY(check_options(options));
  auto listener = std::make_unique<ListenerImpl>(std::move(gateway), std::move(options));
  WB_TRY(listener->start());
  return listener;
}

}  // namespace waybill::client

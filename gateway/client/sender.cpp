#include "gateway/client/sender.hpp"

#include <thread>

#include "gateway/client/ledger.hpp"
#include "gateway/client/limits.hpp"
#include "gateway/client/listener.hpp"
#include "gateway/model/field_names.hpp"

namespace waybill::client {
namespace {

// A wrong token or URL counts as an outage; otherwise every message in the ledger would be refused.
bool is_outage(const Error& error) {
  return error.retry || error.code == Code::unauthenticated || error.code == Code::no_http_response;
}

class CertifiedSender final : public Sender {
 public:
  CertifiedSender(Gateway gateway, SenderOptions options, std::unique_ptr<Ledger> ledger)
      : gateway_(std::move(gateway)), options_(std::move(options)), ledger_(std::move(ledger)) {}

  ~CertifiedSender() override {
    // An in-memory ledger is lost on destruction, so try to flush it first.
    if (options_.ledger.empty()) ledger_->get_pending_count(limits::client_shutdown_timeout);
    for (auto& thread : threads_) thread.request_stop();
    if (advisory_listener_) advisory_listener_->stop();
  }

  Status start() {
    if (options_.on_advisory) WB_TRY(listen_for_advisories());
    for (int i = 0; i < options_.connections; ++i) {
      threads_.emplace_back([this](const std::stop_token& stop) {
        while (const auto number = ledger_->claim(stop)) deliver(*number, stop);
      });
    }
    return {};
  }

  Result<std::string> send(Message message) override {
    if (advisory_listener_ && !message.fields.find(field::advisory_subject)) {
      message.fields.add(field::advisory_subject, get_advisory_subject());
    }
    const auto prepared_message = WB_TRY(prepare_for_publish(std::move(message)));
    WB_TRY(ledger_->add(prepared_message));
    return prepared_message.fields.get(field::transaction);
  }

  Status flush(Duration timeout) override {
    if (const auto pending_count = ledger_->get_pending_count(timeout); pending_count > 0) {
      const std::scoped_lock lock(mutex_);
      return make_transient_error(Code::no_reply_in_time,
                                  "the gateway has yet to take " + std::to_string(pending_count) +
                                      " of the messages" + (outage_message_ ? ": " + *outage_message_ : ""));
    }
    const auto refusals = ledger_->get_refusals();
    if (refusals.empty()) return {};
    const auto& first_error = refusals.begin()->second;
    return fail(first_error.code, "the gateway refused " + std::to_string(refusals.size()) +
                                      " of the messages; the first: " + first_error.message);
  }

  std::size_t get_pending_count() const override { return ledger_->get_pending_count(); }

  Result<std::vector<Refusal>> refused() const override {
    std::vector<Refusal> refusals;
    for (const auto& [number, error] : ledger_->get_refusals()) {
      auto message = ledger_->read(number);
      if (!message && message.error().code == Code::not_found) continue;
      if (!message) return std::unexpected(message.error());
      refusals.push_back({number, *std::move(message), error});
    }
    return refusals;
  }

  Status retry(const Refusal& refusal) override { return ledger_->requeue(refusal.number); }
  Status discard(const Refusal& refusal) override { return ledger_->discard(refusal.number); }

 private:
  std::string get_advisory_subject() const { return "_ADVISORY." + options_.name; }

  Status listen_for_advisories() {
    const ListenerOptions options{.subject = get_advisory_subject(),
                                  .name = options_.name + ".advisories",
                                  .description = "Advisories for the sender " + options_.name};
    advisory_listener_ = WB_TRY(Listener::open(gateway_, options));
    threads_.emplace_back([this] {
      const auto run_status = advisory_listener_->run([this](const Delivery& message) {
        const auto kind = parse_enum<Advisory::Kind>(message.fields.get(field::advisory));
        if (kind) options_.on_advisory({*kind, message.fields.get(field::transaction), message.fields});
      });
      if (!run_status && options_.on_outage) options_.on_outage(run_status.error());
    });
    return {};
  }

  void deliver(std::uint64_t number, const std::stop_token& stop) {
    const auto message = ledger_->read(number);
    const auto accepted = message ? publish(*message, stop) : std::unexpected(message.error());
    if (accepted) {
      // The callback precedes settle(), so it has run when flush() returns, and a crash repeats it rather
      // than skips it.
      if (options_.on_accepted) options_.on_accepted(*accepted);
      ledger_->settle(number);
    } else if (!stop.stop_requested()) {
      // refuse() precedes the callback, so the callback can retry or discard the message.
      ledger_->refuse(number, accepted.error());
      if (options_.on_refused) options_.on_refused({number, message.value_or(Message()), accepted.error()});
    }
  }

  Result<Accepted> publish(const Message& message, const std::stop_token& stop) {
    const auto wait_before_retry = [&](const Error& error, Duration delay) {
      if (stop.stop_requested()) return false;
      record_outage(error);
      std::unique_lock lock(mutex_);
      retry_timer_.wait_for(lock, stop, delay, [] { return false; });
      return !stop.stop_requested();
    };
    const CallOptions call_options{.on_progress = [&](auto...) { return !stop.stop_requested(); },
                                   .on_retry = wait_before_retry};
    while (true) {
      auto accepted = gateway_.publish(message, call_options);
      if (!accepted && is_outage(accepted.error()) &&
          wait_before_retry(accepted.error(), limits::max_client_reconnect_delay)) {
        continue;
      }
      const std::scoped_lock lock(mutex_);
      outage_message_.reset();
      return accepted;
    }
  }

  void record_outage(const Error& error) {
    std::unique_lock lock(mutex_);
    const bool is_new = !std::exchange(outage_message_, error.message);
    lock.unlock();
    if (is_new && options_.on_outage) options_.on_outage(error);
  }

  const Gateway gateway_;
  const SenderOptions options_;
  const std::unique_ptr<Ledger> ledger_;
  std::unique_ptr<Listener> advisory_listener_;
  std::mutex mutex_;
  std::condition_variable_any retry_timer_;
  std::optional<std::string> outage_message_;
  std::vector<std::jthread> threads_;
};

}  // namespace

Result<std::unique_ptr<Sender>> Sender::open(Gateway gateway, SenderOptions options) {
  if (options.connections < 1) return fail(Code::configuration, "a sender needs at least one connection");
  if (options.on_advisory && !is_valid_name(options.name)) {
    return fail(Code::configuration,
                "for advisories a sender needs a name, of letters, digits, '.', '_' and '-'");
  }
  auto ledger = WB_TRY(Ledger::open(options));
  auto sender = std::make_unique<CertifiedSender>(std::move(gateway), std::move(options), std::move(ledger));
  WB_TRY(sender->start());
  return sender;
}

}  // namespace waybill::client

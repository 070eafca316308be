#include "gateway/engine/bridges/inbound_publisher.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "gateway/engine/bridges/dead_letter.hpp"
#include "gateway/engine/bridges/decoding.hpp"
#include "gateway/engine/edi/standard.hpp"
#include "gateway/engine/trading_index.hpp"
#include "gateway/model/field_names.hpp"
#include "protocols/cms/digest.hpp"

namespace waybill::engine {
namespace {

// The publish operation for one inbound bus message.
class InboundPublish {
 public:
  InboundPublish(const BridgeContext& bridge_context, const Publisher& publisher,
                 InboundBusMessage& bus_message)
      : bridge_context_(bridge_context),
        publisher_(publisher),
        bus_message_(bus_message),
        message_{bus_message.fields, bus_message.body} {}

  void submit() { pending_publish_ = decode_and_submit(); }

  void await_or_dead_letter() {
    auto publish_result = await_commit();
    if (!publish_result && !publish_result.error().retry) {
      const auto existing = find_previous_publish(publish_result.error());
      if (existing && !*existing) return submit_dead_letter(publish_result.error());
      publish_result = existing ? Result<PublishResult>(**existing) : std::unexpected(existing.error());
    }
    record_result(publish_result);
  }

  void await_dead_letter() {
    if (!rejection_error_) return;
    record_result(await_commit());
    if (bus_message_.result_fields.empty()) return;
    bus_message_.result_fields.add(field::status_code,
                                   std::to_string(std::to_underlying(rejection_error_->code)));
    bus_message_.result_fields.add(field::status_message, escape_unprintable(rejection_error_->message));
  }

  bool is_unavailable() const { return is_unavailable_; }

 private:
  bool is_request() const { return bus_message_.suffix == Suffix::initiator_request; }

  Result<PublishResult> await_commit() {
    if (!pending_publish_) return std::unexpected(pending_publish_.error());
    return (*pending_publish_)();
  }

  std::string get_standard() const {
    const auto explicit_standard =
        bus_message_.standard.empty() ? message_.fields.get(field::standard) : bus_message_.standard;
    return explicit_standard.empty() ? default_standard_ : explicit_standard;
  }

  // The bus's message id if it is valid in a header, otherwise its SHA-256.
  std::string get_stable_id() const {
    const auto& id = bus_message_.id;
    const auto is_visible_ascii = [](char c) { return c > ' ' && c <= '~'; };
    if (!id.empty() && id.size() <= limits::max_subject_chars && std::ranges::all_of(id, is_visible_ascii))
      return id;
    return to_hex(cms::compute_digest(Digest::sha256, id));
  }

  // Sets the fields that the publisher omitted from the bus's metadata.
  void set_default_fields() {
    if (is_request() && message_.fields.get(field::transaction).empty())
      message_.fields.set(field::transaction, get_stable_id());
    if (!is_request() && message_.fields.get(field::closure).empty())
      message_.fields.set_unless_empty(field::closure, message_.fields.get(field::correlation));
    if (!bus_message_.expires_at) return;
    // An expired message still becomes a conversation, so that its publisher is notified of the expiry.
    const auto remaining_time =
        std::clamp<Duration>(std::chrono::floor<Duration>(*bus_message_.expires_at - get_wall_time()),
                             Duration(1), limits::max_duration);
    const auto requested_time_limit = message_.fields.get(field::time_limit);
    if (requested_time_limit.empty() ||
        parse_duration(requested_time_limit).value_or(Duration()) > remaining_time)
      message_.fields.set(field::time_limit, format_duration(remaining_time));
  }

  Result<PendingPublish> decode_and_submit() {
    const auto decode_status = bus_message_.decode_error ? Status(std::unexpected(*bus_message_.decode_error))
                                                         : decode_body(bridge_context_, message_);
    set_default_fields();
    WB_TRY(decode_status);
    WB_TRY(resolve_reference(bridge_context_, bus_message_.suffix, message_));
    if (is_request() && bus_message_.standard.empty() && message_.fields.get(field::standard).empty())
      default_standard_ = WB_TRY(select_standard(bridge_context_.context, message_.fields, message_.body));
    const auto subject =
        bridge_context_.context.policy.installation.subject(get_standard(), bus_message_.suffix);
    return publisher_.submit(subject, message_.fields, *message_.body.open());
  }

  // A message accepted just before a crash must not be rejected on redelivery because its file or partner has
  // since been removed.
  Result<std::optional<PublishResult>> find_previous_publish(const Error& error) const {
    const auto fields = field::normalise(message_.fields);
    if (!bus_message_.is_redelivered || !is_request() || error.code == Code::conflict || !fields)
      return std::nullopt;
    const auto trading_index = bridge_context_.context.get_trading_index();
    const std::string partner(trading_index->get_partner_storage_name(fields->get(field::to)));
    const std::string host(trading_index->get_host_storage_name(fields->get(field::from)));
    const auto found = WB_TRY(
        bridge_context_.context.conversation_store.list({.partner = partner,
                                                         .host = host,
                                                         .transaction_id = fields->get(field::transaction),
                                                         .role = Role::initiator}));
    for (const auto& existing : found) {
      if (!is_dead_letter(existing) && existing.partner == partner && existing.standard == get_standard())
        return PublishResult{existing.id, existing.transaction_id, true};
    }
    return std::nullopt;
  }

  void submit_dead_letter(const Error& error) {
    rejection_error_ = error;
    // Stores the body as received, before decoding.
    pending_publish_ =
        record_dead_letter(bridge_context_.context, {bridge_context_.settings.name, get_stable_id(),
                                                     get_standard(), bus_message_.suffix, message_.fields,
                                                     bus_message_.body, error, !bus_message_.decode_error});
  }

  void record_result(const Result<PublishResult>& publish_result) {
    if (!publish_result) {
      const auto& error = publish_result.error();
      if (!error.retry)
        spdlog::error("the bridge {} holds a message: {}", bridge_context_.settings.name, error.message);
      // The commit may have succeeded although its result was lost.
      bus_message_.is_redelivered = bus_message_.is_redelivered || error.code != Code::backlog_full;
      is_unavailable_ = error.code == Code::unavailable;
    } else {
      bus_message_.result_fields = {{field::conversation, publish_result->conversation.text()},
                                    {field::transaction, publish_result->transaction_id},
                                    {field::duplicate, publish_result->is_duplicate ? "true" : "false"}};
    }
  }

  const BridgeContext& bridge_context_;
  const Publisher& publisher_;
  InboundBusMessage& bus_message_;
  BridgeMessage message_;
  std::string default_standard_{any_document_standard};
  bool is_unavailable_ = false;
  Result<PendingPublish> pending_publish_;
  std::optional<Error> rejection_error_;
};

}  // namespace

bool publish_inbound_messages(const BridgeContext& bridge_context, const Publisher& publisher,
                              std::vector<InboundBusMessage>& bus_messages) {
  std::deque<InboundPublish> inbound_publishes;
  for (auto& bus_message : bus_messages)
    inbound_publishes.emplace_back(bridge_context, publisher, bus_message).submit();
  for (auto& inbound_publish : inbound_publishes) inbound_publish.await_or_dead_letter();
  for (auto& inbound_publish : inbound_publishes) inbound_publish.await_dead_letter();
  return std::ranges::none_of(inbound_publishes, &InboundPublish::is_unavailable);
}

}  // namespace waybill::engine

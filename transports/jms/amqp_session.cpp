#include "transports/jms/amqp_session.hpp"

#include <fmt/core.h>
#include <proton/condition.h>
#include <proton/connection.h>
#include <proton/delivery.h>
#include <proton/link.h>
#include <proton/sasl.h>
#include <proton/session.h>
#include <proton/transport.h>

#include "transports/jms/amqp_message.hpp"

namespace waybill::jms {
namespace {

std::unexpected<Error> make_closed_error(pn_condition_t* condition) {
  if (condition == nullptr || !pn_condition_is_set(condition))
    return make_broker_error("the broker closed the connection");
  const char* description = pn_condition_get_description(condition);
  return make_broker_error(
      fmt::format("{}: {}", pn_condition_get_name(condition), description != nullptr ? description : ""));
}

Status check_event(pn_event_t* event) {
  switch (pn_event_type(event)) {
    case PN_CONNECTION_REMOTE_CLOSE:
    case PN_SESSION_REMOTE_CLOSE:
    case PN_LINK_REMOTE_CLOSE:
    case PN_LINK_REMOTE_DETACH:
    case PN_TRANSPORT_ERROR:
    case PN_TRANSPORT_CLOSED:
      return make_closed_error(pn_event_condition(event));
    default:
      return {};
  }
}

// A map with one key, whose value is true.
void put_flag(pn_data_t* data, decltype(&pn_data_put_symbol) put_key, std::string_view key) {
  pn_data_put_map(data);
  pn_data_enter(data);
  put_key(data, to_pn_bytes(key));
  pn_data_put_bool(data, true);
  pn_data_exit(data);
}

pn_link_t* open_management_link(pn_link_t* link) {
  pn_terminus_set_address(pn_link_source(link), "/management");
  pn_terminus_set_address(pn_link_target(link), "/management");
  pn_terminus_set_expiry_policy(pn_link_source(link), PN_EXPIRE_WITH_LINK);
  pn_terminus_set_expiry_policy(pn_link_target(link), PN_EXPIRE_WITH_LINK);
  pn_link_set_snd_settle_mode(link, PN_SND_SETTLED);
  put_flag(pn_link_properties(link), pn_data_put_symbol, "paired");
  pn_link_open(link);
  return link;
}

}  // namespace

Result<std::unique_ptr<AmqpSession>> AmqpSession::open(BrokerConnection broker) {
  auto session = std::make_unique<AmqpSession>(std::move(broker));
  WB_TRY(session->log_in());
  return session;
}

AmqpSession::AmqpSession(BrokerConnection broker) : broker_(std::move(broker)) {
  pn_connection_driver_init(&driver_, nullptr, nullptr);
}

AmqpSession::~AmqpSession() { pn_connection_driver_destroy(&driver_); }

Status AmqpSession::log_in() {
  const auto& settings = broker_.settings;
  auto* connection = driver_.connection;
  pn_connection_set_container(connection, ("waybill-" + Id::make().text()).c_str());
  pn_connection_set_hostname(
      connection,
      (settings.virtual_host.empty() ? broker_.socket->get_host() : settings.virtual_host).c_str());
  if (settings.credentials) {
    pn_connection_set_user(connection, settings.credentials->user.c_str());
    pn_connection_set_password(connection, settings.credentials->password.c_str());
  }
  auto* sasl = pn_sasl(driver_.transport);
  pn_sasl_allowed_mechs(sasl, settings.credentials          ? "PLAIN"
                              : settings.client_certificate ? "EXTERNAL ANONYMOUS"
                                                            : "ANONYMOUS");
  // Proton cannot see the socket's TLS. The configuration has already decided whether plain text is allowed.
  pn_sasl_set_allow_insecure_mechs(sasl, true);
  pn_transport_set_idle_timeout(driver_.transport, Duration(2 * limits::broker_timeout).count());
  pn_transport_set_max_frame(driver_.transport, limits::chunk_bytes);
  pn_connection_open(connection);
  session_ = pn_session(connection);
  pn_session_open(session_);
  WB_TRY(exchange_until([&] { return (pn_session_state(session_) & PN_REMOTE_ACTIVE) != 0; }));
  is_rabbitmq_ =
      read_map_fields(pn_connection_remote_properties(connection)).get("product").contains("RabbitMQ");
  return {};
}

Status AmqpSession::flush() {
  pn_transport_tick(driver_.transport, std::chrono::steady_clock::now().time_since_epoch() / Duration(1));
  while (true) {
    while (auto* event = pn_connection_driver_next_event(&driver_)) WB_TRY(check_event(event));
    const auto pending_output = pn_connection_driver_write_buffer(&driver_);
    if (pending_output.size == 0) return {};
    WB_TRY(broker_.socket->write(to_string_view(pending_output)));
    pn_connection_driver_write_done(&driver_, pending_output.size);
  }
}

Result<bool> AmqpSession::exchange_frames(Duration timeout) {
  WB_TRY(flush());
  const auto received = WB_TRY(broker_.socket->read(timeout));
  for (auto remaining = received; !remaining.empty();) {
    const auto read_buffer = pn_connection_driver_read_buffer(&driver_);
    if (read_buffer.size == 0) return make_closed_error(pn_transport_condition(driver_.transport));
    const auto count = remaining.copy(read_buffer.start, read_buffer.size);
    pn_connection_driver_read_done(&driver_, count);
    remaining.remove_prefix(count);
    WB_TRY(flush());
  }
  return !received.empty();
}

Status AmqpSession::exchange_until(const std::function<bool()>& is_done, Time deadline) {
  while (!is_done()) {
    if (now() > deadline)
      return make_broker_error("the broker did not answer within " + format_duration(limits::broker_timeout));
    WB_TRY(exchange_frames(std::chrono::seconds(1)));
  }
  return {};
}

Result<pn_link_t*> AmqpSession::attach_receiver(const JmsDestination& queue) {
  auto* link = pn_receiver(session_, Id::make().text().c_str());
  return attach(link, pn_link_source(link), queue);
}

Result<pn_link_t*> AmqpSession::attach_sender(const JmsDestination& destination) {
  auto* link = pn_sender(session_, Id::make().text().c_str());
  return attach(link, pn_link_target(link), destination);
}

Result<pn_link_t*> AmqpSession::attach(pn_link_t* link, pn_terminus_t* node,
                                       const JmsDestination& destination) {
  auto address = destination.name;
  if (is_rabbitmq_) address.insert(0, destination.is_topic ? "/exchanges/amq.topic/" : "/queues/");
  if (is_rabbitmq_ && !destination.is_topic) WB_TRY(declare_rabbitmq_queue(address));
  pn_terminus_set_address(node, address.c_str());
  // The AMQP JMS mapping distinguishes queues from topics by this capability.
  pn_data_put_symbol(pn_terminus_capabilities(node), to_pn_bytes(destination.is_topic ? "topic" : "queue"));
  pn_link_set_snd_settle_mode(link, PN_SND_UNSETTLED);
  pn_link_open(link);
  WB_TRY(exchange_until([&] { return (pn_link_state(link) & PN_REMOTE_ACTIVE) != 0; }));
  return link;
}

Result<pn_delivery_t*> AmqpSession::send_message(pn_link_t* sender, pn_message_t* message) {
  WB_TRY(exchange_until([&] { return pn_link_credit(sender) > 0; }));
  const auto tag = std::to_string(++last_tag_);
  auto* delivery = pn_delivery(sender, pn_dtag(tag.data(), tag.size()));
  if (pn_message_send(message, sender, nullptr) < 0)
    return make_broker_error(std::string("cannot encode a message: ") +
                             pn_error_text(pn_message_error(message)));
  return delivery;
}

// Sends GET first, so that an account without the configure permission can use queues that an administrator
// has created.
Status AmqpSession::declare_rabbitmq_queue(const std::string& path) {
  if (management_requests_ == nullptr) {
    management_requests_ = open_management_link(pn_sender(session_, "management"));
    management_responses_ = open_management_link(pn_receiver(session_, "management"));
  }
  if (WB_TRY(call_rabbitmq_management("GET", path)) != "404") return {};
  const auto status = WB_TRY(call_rabbitmq_management("PUT", path));
  if (status.starts_with('2') || status == "409") return {};
  return make_broker_error(fmt::format("RabbitMQ answered {} when asked to create {}", status, path));
}

// RabbitMQ's management node accepts HTTP methods and returns HTTP status codes, both as a message's subject.
Result<std::string> AmqpSession::call_rabbitmq_management(const char* method, const std::string& path) {
  const auto message = make_amqp_message();
  pn_message_set_id(message.get(), {PN_ULONG, {.as_ulong = last_tag_}});
  pn_message_set_address(message.get(), path.c_str());
  pn_message_set_subject(message.get(), method);
  pn_message_set_reply_to(message.get(), "$me");
  if (std::string_view(method) == "PUT") {
    put_flag(pn_message_body(message.get()), pn_data_put_string, "durable");
  } else {
    pn_data_put_null(pn_message_body(message.get()));
  }
  pn_link_flow(management_responses_, 1);
  pn_delivery_settle(WB_TRY(send_message(management_requests_, message.get())));
  pn_delivery_t* response = nullptr;
  WB_TRY(exchange_until([&] {
    response = pn_link_current(management_responses_);
    return response != nullptr && !pn_delivery_partial(response);
  }));
  std::string bytes(pn_delivery_pending(response), '\0');
  pn_link_recv(management_responses_, bytes.data(), bytes.size());
  pn_delivery_settle(response);
  const bool is_decoded = pn_message_decode(message.get(), bytes.data(), bytes.size()) == 0;
  const char* status = is_decoded ? pn_message_get_subject(message.get()) : nullptr;
  return status != nullptr ? status : "nothing";
}

}  // namespace waybill::jms

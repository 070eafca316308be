#pragma once

#include <proton/connection_driver.h>
#include <proton/terminus.h>

#include "transports/jms/amqp_message.hpp"

namespace waybill::jms {

// An AMQP 1.0 connection with one session. Proton keeps the protocol state, and this class does the I/O on
// the socket that it owns. Not thread-safe.
class AmqpSession : NonCopyable {
 public:
  static Result<std::unique_ptr<AmqpSession>> open(BrokerConnection broker);
  explicit AmqpSession(BrokerConnection broker);
  ~AmqpSession() override;

  const BrokerConnection& get_broker() const { return broker_; }
  bool is_rabbitmq() const { return is_rabbitmq_; }
  Result<pn_link_t*> attach_receiver(const JmsDestination& queue);
  Result<pn_link_t*> attach_sender(const JmsDestination& destination);
  // The delivery is left unsettled.
  Result<pn_delivery_t*> send_message(pn_link_t* sender, pn_message_t* message);

  // Writes all pending output, including heartbeats. Fails once the broker has closed a link, the session or
  // the connection.
  Status flush();
  // Flushes, reads once, and returns whether any bytes were received.
  Result<bool> exchange_frames(Duration timeout);
  Status exchange_until(const std::function<bool()>& is_done, Time deadline = now() + limits::broker_timeout);

 private:
  Status log_in();
  Result<pn_link_t*> attach(pn_link_t* link, pn_terminus_t* node, const JmsDestination& destination);
  Status declare_rabbitmq_queue(const std::string& path);
  Result<std::string> call_rabbitmq_management(const char* method, const std::string& path);

  BrokerConnection broker_;
  pn_connection_driver_t driver_{};
  pn_session_t* session_ = nullptr;
  // RabbitMQ has its own address format, and does not create queues automatically.
  bool is_rabbitmq_ = false;
  pn_link_t* management_requests_ = nullptr;
  pn_link_t* management_responses_ = nullptr;
  std::uint64_t last_tag_ = 0;
};

}  // namespace waybill::jms

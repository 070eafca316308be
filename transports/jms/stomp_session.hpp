#pragma once

#include "protocols/stomp/frame.hpp"
#include "transports/jms/broker.hpp"

namespace waybill::jms {

struct StompFrame : stomp::FrameHeader {
  Blob body;
};

// An authenticated STOMP connection with heartbeats in both directions. Owns the socket. Not thread-safe.
class StompSession : NonCopyable {
 public:
  static Result<std::unique_ptr<StompSession>> open(BrokerConnection broker);
  explicit StompSession(BrokerConnection broker) : broker_(std::move(broker)) {}

  const BridgeSettings& get_settings() const { return broker_.settings; }
  Socket& get_socket() { return *broker_.socket; }
  // Returns nullopt if no complete frame arrives within `timeout`. An ERROR frame is returned as an error.
  Result<std::optional<StompFrame>> receive_frame(Duration timeout);
  // Like receive_frame(), but fails if no frame arrives before `deadline`.
  Result<StompFrame> wait_for_frame(Time deadline = now() + limits::broker_timeout);
  Status write(std::string_view frames);
  Status send_heartbeat_if_due();
  // `routing_type_header` names the header in which Artemis expects ANYCAST (queue) or MULTICAST (topic).
  Fields make_destination_headers(const JmsDestination& destination, const char* routing_type_header) const;

 private:
  Status log_in();
  Status refill_buffer(Time deadline);

  BrokerConnection broker_;
  stomp::Parser parser_;
  std::string_view unparsed_;
  std::unique_ptr<BlobWriter> body_;
  Time last_read_ = now();
  Time last_written_ = now();
  // Zero if the broker sends no heartbeats.
  Duration broker_heartbeat_interval_{};
  bool is_artemis_ = false;
};

}  // namespace waybill::jms

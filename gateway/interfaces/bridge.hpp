#pragma once

#include <limits>

#include "gateway/base/limits.hpp"
#include "gateway/interfaces/listeners.hpp"
#include "gateway/model/bridge_settings.hpp"

namespace waybill::limits {

// In-flight messages of a bridge in each direction: enough to share commits, and few to resend after a
// failure.
inline constexpr int bridge_window_messages = 256;
// The same for a broker that counts its window in bytes.
inline constexpr std::size_t bridge_window_bytes = mib;
// Ends a batch of large messages early.
inline constexpr std::size_t max_bridge_batch_bytes = 16 * mib;
// A broker that does not respond within this time is treated as down.
inline constexpr std::chrono::seconds broker_timeout{30};
// Short, so that failover to the next broker in the list is fast.
inline constexpr std::chrono::seconds broker_connect_timeout{5};

}  // namespace waybill::limits

// Interfaces to a private message bus. A BusConsumer or BusProducer is one connection, used by one thread at
// a time. After any error it is destroyed, and the bus redelivers all unacknowledged messages.
namespace waybill {

// A message from a private process.
struct InboundBusMessage {
  // Stable across redeliveries of the message.
  std::string id;
  // The bus has no id for it, so `id` is a content digest that identical messages share.
  bool is_anonymous = false;
  // The message may have been delivered before.
  bool is_redelivered = false;
  // Opaque data that the BusConsumer needs to acknowledge the message.
  std::string ack_handle;
  // Empty unless the message's address names a standard.
  std::string standard;
  Suffix suffix = Suffix::initiator_request;
  Fields fields;
  Stream body;
  std::optional<Time> expires_at;
  // Set if the consumer could not decode the message.
  std::optional<Error> decode_error;
  // Set after the commit: conversation, transactionID, duplicate, and for a rejection statusCode and
  // statusMsg.
  Fields result_fields;
};

class BusConsumer : public NonCopyable {
 public:
  // Until this is called, the bus keeps all its messages.
  virtual Status subscribe() = 0;
  // Waits up to `timeout` for the first message only.
  virtual Result<std::vector<InboundBusMessage>> receive(Duration timeout) = 0;
  virtual Status acknowledge(const std::vector<InboundBusMessage>& committed) = 0;
  // Called about once a second while messages are being processed. It may read only their `ack_handle`.
  virtual Status keep_alive(const std::vector<InboundBusMessage>& pending) = 0;
  // Whether unacknowledged messages for one partner can block those for others.
  virtual bool has_shared_window() const { return true; }
  // Describes unreadable input that does not block other messages. Empty if there is none.
  virtual std::string get_warning() const { return ""; }
};

// A message for the private processes.
struct OutboundBusMessage {
  DeliveryRef delivery_ref;
  std::string standard;
  Suffix suffix = Suffix::error;
  Fields fields;
  Stream body;
  // Set once the bus has durably accepted the message.
  bool is_published = false;
  // Set if this message's destination rejected it, while other destinations work.
  std::optional<Error> failure;
};

// Fails once another node may have claimed the messages that are being sent.
using LeaseCheck = std::function<Status()>;

class BusProducer : public NonCopyable {
 public:
  // The limit applies to the body and the fields together.
  virtual std::uint64_t get_max_message_bytes() const { return std::numeric_limits<std::uint64_t>::max(); }
  // Called before each claim. Where the bus allows it, this revokes every other node's ability to send.
  virtual Status fence_other_senders() { return {}; }
  // Succeeds if each message has `is_published` or `failure` set. With no messages, it only checks the
  // connection.
  virtual Status send(std::vector<OutboundBusMessage>& messages, const LeaseCheck& check_lease) = 0;
  // Called once all published, or consumed, messages are confirmed in the database.
  virtual Status clear_confirmed() { return {}; }
  // Null unless the bus may lose messages that it has accepted.
  virtual class BrokerAckTracker* get_ack_tracker() { return nullptr; }
};

// Reports which published messages the broker still stores, and which its consumers have acknowledged.
class BrokerAckTracker : public NonCopyable {
 public:
  // A batch of the messages that all of their consumers have acknowledged.
  virtual Result<std::vector<DeliveryRef>> fetch_consumed() = 0;
  virtual Result<std::int64_t> count_messages() = 0;
  // Calls `on_page` with all messages that the broker still stores, one page at a time.
  virtual Status list_messages(const std::function<Status(const std::vector<DeliveryRef>&)>& on_page) = 0;
};

struct BusConnector {
  std::function<Result<std::unique_ptr<BusConsumer>>()> open_consumer;
  std::function<Result<std::unique_ptr<BusProducer>>()> open_producer;
  // Opens the file that a message names as its inputFile, if that is allowed.
  std::function<Result<Stream>(const std::string& name)> open_input_file;
};

}  // namespace waybill

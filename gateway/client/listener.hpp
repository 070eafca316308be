#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "gateway/client/gateway.hpp"

// Receiving messages from a gateway.
namespace waybill::client {

class PrefetchBuffer;

// A message delivered to a listener. It is rejected if its last copy is destroyed before confirm() or
// reject().
class Delivery : public Message {
 public:
  // The same on every redelivery.
  std::string id;
  std::int64_t sequence = 0;
  std::int64_t attempt = 0;

  // Only the first call of confirm() or reject() has an effect. Neither blocks: settlements are sent to the
  // gateway in batches.
  void confirm() const;
  // The message is redelivered after a backoff, and parked after too many attempts.
  void reject(std::string_view reason) const;

 private:
  friend class PrefetchBuffer;
  class AckHandle;
  std::shared_ptr<AckHandle> ack_handle_;
};

enum class Confirmation {
  // When the handler returns.
  automatic,
  // When Delivery::confirm() is called, which may be later and on another thread.
  explicit_only,
};

struct ListenerOptions {
  // A subject or an address, tibrv://SUBJECT?cmname=NAME. May be empty if `name` is already registered.
  std::string subject;
  // Makes the listener certified; those that share one form a distributed queue. Without it, it is reliable.
  std::string name;
  std::string description;
  // A tap only observes: it neither completes nor delays a conversation.
  bool tap = false;
  // Discards the backlog that accumulated for this name while no worker was connected.
  bool give_up_backlog = false;

  // Unique among the workers of this name; generated if empty.
  std::string worker;
  // Among the workers with free capacity, the one with the highest weight receives the message.
  int weight = 1;
  // The maximum number of unconfirmed messages, including prefetched ones.
  int tasks = 256;
  // Fetching pauses when buffered payloads reach the high watermark, and resumes at the low watermark.
  std::uint64_t high_watermark_bytes = 64 << 20;
  std::uint64_t low_watermark_bytes = 32 << 20;
  // Stops after this many messages, and fetches no more than that.
  std::optional<std::int64_t> count;

  // The number of threads that run the handler. A single thread preserves message order.
  int dispatchers = 1;
  Confirmation confirmation = Confirmation::automatic;

  // These run on the listener's own threads, and must not throw.
  // A reliable listener or a tap missed this many messages; nullopt if the number is unknown.
  std::function<void(std::optional<std::int64_t>)> on_loss;
  // The gateway is unreachable, and the listener keeps retrying. Called once per outage.
  std::function<void(const Error&)> on_outage;
};

// One worker of a listener. It owns threads that prefetch, settle, send heartbeats and reconnect until
// close().
class Listener : public NonCopyable {
 public:
  using Handler = std::function<void(const Delivery&)>;

  // Registers before returning or, if the gateway is down, as soon as it is reachable.
  static Result<std::unique_ptr<Listener>> open(Gateway gateway, ListenerOptions options);

  // Dispatches until stop(), then closes. A message is rejected if the handler throws.
  virtual Status run(const Handler& handler) = 0;
  // Empty after the timeout, or once stopped. The caller confirms or rejects.
  virtual Result<std::optional<Delivery>> receive(Duration timeout) = 0;
  // Callable from any thread or handler. No further message is dispatched.
  virtual void stop() = 0;
  // Sends the pending confirmations and releases the remaining messages. Also called by the destructor.
  virtual Status close() = 0;
};

}  // namespace waybill::client

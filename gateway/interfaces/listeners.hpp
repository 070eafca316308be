#pragma once

#include <span>

#include "gateway/model/effects.hpp"

// Database interfaces for listeners and their backlogs. Calls block and are thread-safe.
namespace waybill {

struct Listener : ListenerSpec {
  std::int64_t id = 0;
  // The listener is defined in trading.yaml.
  bool is_configured = false;
  // The number of unconfirmed messages, including leased and excluding parked ones.
  std::int64_t backlog_count = 0;
  std::int64_t parked_count = 0;
  bool is_congested = false;
  std::int64_t last_sequence = 0;
};

// Identifies one attempt to deliver a message to a listener.
struct DeliveryId {
  std::int64_t listener = 0;
  std::int64_t sequence = 0;
  int attempt = 0;

  static std::optional<DeliveryId> parse(std::string_view text);
  std::string to_string() const;
  auto operator<=>(const DeliveryId&) const = default;
};

struct Delivery {
  DeliveryId id;
  Id message;
  std::string subject;
  Fields fields;
  Blob payload;
  // Attempts that count towards parking, this one included.
  int counted_attempts = 0;
  // The reason for the last rejection.
  std::string rejection_reason;
  // The previous lease expired while its worker held no other message.
  bool timed_out_in_isolation = false;
};

// The outcome of an operation on one delivery.
struct DeliveryUpdate {
  enum class Outcome { confirmed, rejected, parked, replayed, expired, discarded, withdrawn, rescheduled };

  Outcome outcome = Outcome::confirmed;
  DeliveryId id;
  std::string listener;
  ListenerKind kind = ListenerKind::certified;
  std::string worker;
  Id conversation;
  std::string subject;
  std::string reason;
  bool is_tracked = false;
  bool was_parked = false;
};

// Like TransitionFunction, for deliveries of one conversation's messages that are addressed to certified
// listeners or are unclaimed.
using DeliveryTransitionFunction =
    std::function<Effects(Conversation&, const RoutingSnapshot&, std::span<const DeliveryUpdate>)>;
using DeliveryUpdates = Result<std::vector<DeliveryUpdate>>;

struct ClaimRequest {
  std::int64_t listener = 0;
  std::string worker;
  int max_count = 0;
  Time now;
  Time lease_expires_at;
  // If set, a message whose lease has expired twice, or once before its last attempt, is isolated: it is
  // claimed alone, and never by a named worker together with other messages.
  std::optional<int> max_attempts;
};

enum class BacklogPart { queued, parked, all };

// Identifies a delivery by sequence and message id, without its attempt number. Used for messages published
// to a broker.
struct DeliveryRef {
  std::int64_t sequence = 0;
  Id message;
};

class BridgeReceipts;

class ListenerStore : public NonCopyable {
 public:
  // Creates or updates the listener, and returns true if it is new. A certified listener receives the
  // matching unclaimed messages.
  virtual Result<bool> upsert(const ListenerSpec& spec) = 0;
  virtual Result<Listener> find(std::string_view name) = 0;
  virtual Result<std::vector<Listener>> list() = 0;
  // Fails if a certified listener has messages.
  virtual Status remove(std::int64_t listener) = 0;
  // Marks a reliable listener as alive, and returns the number of messages that it lost since the last call.
  virtual Result<std::int64_t> fetch_and_reset_lost_count(std::int64_t listener, Time now) = 0;
  virtual Status remove_idle_reliable_listeners(Time idle_since) = 0;
  // For the listeners that are bridges.
  virtual BridgeReceipts& get_bridge_receipts() = 0;
};

class DeliveryQueue : public NonCopyable {
 public:
  // Returns deliveries in sequence order, limited to limits::max_pull_payload_bytes.
  virtual Result<std::vector<Delivery>> claim(const ClaimRequest& claim) = 0;
  // The subset of `listeners` that have a claimable delivery.
  virtual Result<std::vector<std::int64_t>> find_ready_listeners(const std::vector<std::int64_t>& listeners,
                                                                 Time now) = 0;
  virtual Result<int> count_leased(std::int64_t listener, const std::string& worker, Time now) = 0;
  // Whether a named worker has a lease that expires between `range_start` and `range_end`.
  virtual Result<bool> has_lease_expiring_between(std::int64_t listener, Time range_start,
                                                  Time range_end) = 0;
  // The returned payloads have a size, but cannot be read.
  virtual Result<std::vector<Delivery>> list_parked(std::int64_t listener, std::int64_t after_sequence,
                                                    int limit) = 0;
  virtual Result<Delivery> load_message(Id id) = 0;

  // The following functions skip, and omit from their result, a delivery that is settled or was claimed
  // again.
  virtual DeliveryUpdates confirm(const std::vector<DeliveryId>& ids,
                                  const DeliveryTransitionFunction& transition_function) = 0;
  virtual DeliveryUpdates reject(const std::vector<DeliveryId>& ids, const std::string& reason, Time now,
                                 const DeliveryTransitionFunction& transition_function) = 0;
  virtual DeliveryUpdates extend_leases(const std::vector<DeliveryId>& ids, Time until) = 0;
  // Releases the deliveries without counting the attempt. They become claimable at `redeliver_at`.
  virtual DeliveryUpdates release(const std::vector<DeliveryId>& ids, Time redeliver_at) = 0;
  virtual DeliveryUpdates extend_worker_leases(std::int64_t listener, const std::string& worker,
                                               Time until) = 0;
  virtual DeliveryUpdates release_worker_leases(std::int64_t listener, const std::string& worker,
                                                Time now) = 0;

  // Makes `deliveries` unclaimable until `until`, while a broker stores them for its consumers.
  virtual DeliveryUpdates mark_in_broker(std::int64_t listener, const std::vector<DeliveryRef>& deliveries,
                                         Time until) = 0;
  virtual DeliveryUpdates confirm_in_broker(std::int64_t listener, const std::vector<DeliveryRef>& deliveries,
                                            const DeliveryTransitionFunction& transition_function) = 0;

  // The following functions process one bounded batch per call; repeat until the result is empty.
  // requeue_lost() releases deliveries whose mark_in_broker() deadline is earlier than `before`.
  virtual DeliveryUpdates requeue_lost(std::int64_t listener, Time before, Time now) = 0;
  // An empty `sequences` selects all parked deliveries.
  virtual DeliveryUpdates replay(std::int64_t listener, const std::vector<std::int64_t>& sequences, Time now,
                                 const DeliveryTransitionFunction& transition_function) = 0;
  virtual DeliveryUpdates discard(std::int64_t listener, std::int64_t through_sequence, BacklogPart part,
                                  const DeliveryTransitionFunction& transition_function) = 0;
  virtual DeliveryUpdates expire(Time now, const DeliveryTransitionFunction& transition_function) = 0;
};

}  // namespace waybill

#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "gateway/client/listener.hpp"

namespace waybill::client {

// Tracks one worker's messages from the pull until the gateway acknowledges their settlement. Does no I/O.
// Thread-safe; shared by the listener and by every Delivery that pop() returned.
class PrefetchBuffer : public std::enable_shared_from_this<PrefetchBuffer> {
 public:
  using Clock = std::chrono::steady_clock;
  // A message's sequence number and id.
  using Key = std::pair<std::int64_t, std::string>;

  struct PulledMessage {
    Delivery message;
    // The gateway's token for this delivery attempt.
    std::string token;
  };

  struct SettlementBatch {
    // Empty for confirmations.
    std::optional<std::string> rejection_reason;
    std::map<std::string, Key> keys_by_token;
  };

  explicit PrefetchBuffer(const ListenerOptions& options);

  // For the pull thread. Waits for free capacity and returns it; returns 0 when stopped or in doubt.
  int wait_for_capacity();
  int get_capacity() const;
  void add(std::vector<PulledMessage> messages);
  // Called when the gateway may no longer consider these messages leased to this worker. Drops the queued
  // messages; the caller must release them and pull again.
  void mark_in_doubt();
  bool is_in_doubt() const;
  void clear_in_doubt();

  // For the application.
  Result<std::optional<Delivery>> pop(Duration timeout);
  void settle(const Key& key, std::optional<std::string> rejection_reason);

  // For the settlement thread. Waits for the next batch; returns nullopt once closed.
  std::optional<SettlementBatch> wait_for_settlement_batch();
  void finish_settlement(const SettlementBatch& batch, const std::set<std::string>& stale_tokens);
  // Returns whether all pending settlements reached the gateway within `timeout`.
  bool wait_until_settled(Duration timeout);

  // For the heartbeat.
  bool has_leases() const;
  void extend_leases(Clock::time_point heartbeat_time);

  void stop(Status stop_status = {});
  bool is_stopped() const;
  Status get_stop_status() const;
  // Sleeps for `duration`, or until stop() is called.
  void sleep_unless_stopped(Duration duration);
  void close();

 private:
  struct LeasedMessage {
    std::string token;
    std::uint64_t buffered_bytes = 0;
  };

  int get_capacity_locked() const;
  void add_message(PulledMessage pulled);
  void erase_message(const Key& key);
  void drop_queued_messages();
  void check_lease_expiry();

  const ListenerOptions options_;
  // True for a certified listener: the gateway leases messages and expects them to be settled.
  const bool uses_leases_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable message_available_;
  std::map<Key, LeasedMessage> messages_;
  std::deque<Delivery> queue_;
  std::deque<std::pair<Key, std::optional<std::string>>> pending_settlements_;
  // Messages that were handled but confirmed too late. A redelivery is confirmed without being handled again.
  std::set<Key> late_confirmations_;
  Clock::time_point lease_deadline_;
  std::uint64_t buffered_bytes_ = 0;
  std::int64_t popped_count_ = 0;
  bool is_congested_ = false;
  bool is_settling_ = false;
  bool is_in_doubt_ = false;
  bool is_closed_ = false;
  std::optional<Status> stop_status_;
};

}  // namespace waybill::client

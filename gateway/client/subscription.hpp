#pragma once

#include "gateway/client/prefetch_buffer.hpp"

namespace waybill::client {

// Makes one worker's calls to the listener API. Has no internal locking.
class Subscription {
 public:
  struct PullResult {
    std::vector<PrefetchBuffer::PulledMessage> messages;
    std::int64_t lost_count = 0;
  };

  Subscription(Gateway gateway, ListenerOptions options);

  bool is_reliable() const { return options_.name.empty(); }

  // subscribe(), pull() and release() must not be called concurrently.
  Status subscribe(const CallOptions& call_options);
  Result<PullResult> pull(int max_messages, const CallOptions& call_options) const;
  // Releases a certified worker's leases, or deletes a reliable listener.
  Status release(const CallOptions& call_options) const;

  Status send_heartbeat() const;
  // Returns the tokens of the deliveries that were no longer leased to this worker.
  Result<std::set<std::string>> settle(const PrefetchBuffer::SettlementBatch& batch,
                                       const CallOptions& call_options) const;

 private:
  Status subscribe_certified(const CallOptions& call_options) const;
  Call make_worker_call(const std::string& action) const;

  Gateway gateway_;
  ListenerOptions options_;
  std::string path_;
};

// Returns the API path of the listener `name`.
std::string make_listener_path(std::string_view name);

}  // namespace waybill::client

#pragma once

#include "transports/nats/jetstream.hpp"

namespace waybill::nats {

// The header with a message's sequence number in the backlog of the bridge's listener.
inline constexpr const char* sequence_header = "Waybill-Sequence";

// Tracks the acknowledgments of the outgoing stream's consumers. It persists no state: the stream contains
// exactly the messages that the database has not yet confirmed, so any node can take over at any time. Not
// thread-safe; `stream` must outlive it.
class JetStreamAckTracker final : public BrokerAckTracker {
 public:
  explicit JetStreamAckTracker(JetStream& stream) : stream_(stream) {}

  Result<std::vector<DeliveryRef>> fetch_consumed() override;
  Result<std::int64_t> count_messages() override;
  Status list_messages(const std::function<Status(const std::vector<DeliveryRef>&)>& visit_page) override;

  // Deletes from the stream the messages that were collected as acknowledged since the last call.
  Status delete_acknowledged();

 private:
  struct ConsumerState {
    // Empty if the consumer receives all subjects.
    std::vector<std::string> filters;
    // The consumer never receives messages that were stored before this time.
    Time starts_at;
    std::int64_t acknowledged_sequence = 0;
    std::int64_t delivered_sequence = 0;
  };
  struct StoredMessage {
    std::int64_t sequence = 0;
    std::optional<DeliveryRef> delivery_ref;
  };
  // Returns whether to continue.
  using PageVisitor = std::function<Result<bool>(const std::vector<StoredMessage>&)>;

  Result<std::vector<ConsumerState>> list_durable_consumers();
  Status collect_acknowledged(const std::string& subject, const std::vector<ConsumerState>& consumers,
                              std::vector<DeliveryRef>& delivery_refs);
  // A stream that lost its tail reuses sequence numbers, which its consumers would treat as already
  // delivered.
  Status advance_past_consumers();
  Status read_headers(json::object config, const PageVisitor& visit);

  JetStream& stream_;
  // For each subject, the acknowledged sequence up to which nothing is left to collect.
  std::map<std::string, std::int64_t> collected_sequences_;
  std::vector<std::int64_t> sequences_to_delete_;
};

}  // namespace waybill::nats

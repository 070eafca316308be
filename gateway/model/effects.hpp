#pragma once

#include <functional>
#include <vector>

#include "gateway/model/conversation.hpp"

// The side effects of a conversation update. The ConversationStore commits them atomically with the update.
namespace waybill {

struct Message {
  enum class RoutingMode {
    // All matching listeners. If no certified listener matches, the message is retained until one does.
    retain_if_unmatched,
    // Only the listeners that match at commit time.
    current_listeners,
    // Taps and reliable listeners only: the gateway itself is its consumer.
    observers_only,
  };

  Id id = Id::make();
  std::string subject;
  Fields fields;
  std::optional<BlobRef> payload;
  RoutingMode routing_mode = RoutingMode::retain_if_unmatched;
  // Whether its deliveries count in Conversation::unconfirmed_count.
  bool is_tracked = false;
  std::optional<Time> expires_at;
};

// `edi` is work on envelopes: splitting, batching and wrapping.
enum class JobKind { send, receipt, edi };
constexpr auto get_enum_names(JobKind) { return std::array{"send", "receipt", "edi"}; }

// A change to the outbox, where a conversation has at most one job of each kind.
struct JobOperation {
  enum class Action { add, retry, drop };

  Action action = Action::add;
  JobKind kind = JobKind::send;
  // Jobs in one queue share the same connections.
  std::string queue_name;
  Time due_at;
  // A retry applies only while this attempt still has the job's lease.
  int attempt = 0;
};
constexpr auto get_enum_names(JobOperation::Action) { return std::array{"add", "retry", "drop"}; }

struct ChildConversation;

struct Effects {
  // Without events only the jobs are written.
  std::vector<Event> events;
  std::vector<Message> messages;
  std::vector<JobOperation> jobs;
  // Withdraws the tracked deliveries that are still unconfirmed.
  bool withdraw_deliveries = false;
  // The error returned to the caller. If `events` is not empty, the rejection is audited.
  std::optional<Error> rejection;

  std::vector<BusinessKey> keys;
  // The references by which the partner's acknowledgments are matched to this conversation.
  std::vector<std::string> references;
  std::optional<ControlNumberRequest> control_number_request;
  std::vector<ChildConversation> child_conversations;
};

// A conversation created by the update of another. It has no key, so the parent's transition must not create
// it twice.
struct ChildConversation {
  Conversation conversation;
  Effects effects;
};

struct SubscriberCounts {
  int certified_count = 0;
  int reliable_count = 0;
  // A certified listener that is over its high watermark, if there is one.
  std::string congested_listener;
};

// Listeners and queue depths, as of the transaction in which a transition function runs.
class RoutingSnapshot : public NonCopyable {
 public:
  virtual SubscriberCounts count_subscribers(std::string_view subject) const = 0;
  virtual bool is_queue_congested(std::string_view queue_name) const = 0;
};

// Runs inside the database transaction, with the conversation locked. It must not block, and runs again if
// the transaction is retried.
using TransitionFunction = std::function<Effects(Conversation&, const RoutingSnapshot&)>;

}  // namespace waybill

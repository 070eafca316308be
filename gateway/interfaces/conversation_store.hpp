#pragma once

#include <future>
#include <variant>

#include "gateway/model/effects.hpp"

// Database interfaces for conversations and their jobs. Calls block and are thread-safe.
namespace waybill {

struct ConversationUpdate {
  // A new conversation, or the id of a stored one.
  std::variant<Conversation, Id> target;
  TransitionFunction transition_function;
  // New blobs, stored only if the update is written.
  std::vector<Blob> blobs;
  // Marks a new conversation as a duplicate if its partner sent the same content within this time.
  Duration duplicate_window{};
};

struct CommitResult {
  Conversation conversation;
  // The key already existed: `conversation` is the existing one, and the transition function did not run.
  bool already_existed = false;
};

// The listeners, queues and conversations that a commit has affected.
struct CommitNotification {
  std::vector<std::int64_t> listeners;
  std::vector<std::string> queue_names;
  std::vector<Id> conversations;
};

// The direction of a conversation's document. An EDI acknowledgment that the gateway sends is outbound,
// although its role is responder.
enum class Direction { outbound, inbound, between_processes };
constexpr auto get_enum_names(Direction) { return std::array{"outbound", "inbound", "private"}; }

struct ConversationFilter {
  std::string partner;
  std::string host;
  std::string transaction_id;
  std::string search_text;
  std::optional<Role> role;
  std::string standard;
  std::string operation;
  std::vector<State> states;
  // Whether an admin has resent the conversation.
  std::optional<bool> resent;
  std::optional<Time> since;
  std::optional<Time> until;
  // Either one selects failed conversations only, by the time of the failure.
  std::optional<Time> failed_since;
  std::optional<Time> failed_until;
  std::optional<Direction> direction;
  std::optional<Id> after_id;
  int limit = 100;
};

struct JobLease {
  Id conversation;
  JobKind kind = JobKind::send;
  int attempt = 0;

  auto operator<=>(const JobLease&) const = default;
};

struct Job {
  Conversation conversation;
  JobKind kind = JobKind::send;
  std::string queue_name;
  int attempt = 0;
  Time queued_at;

  JobLease get_lease() const { return {conversation.id, kind, attempt}; }
};

class ConversationStore : public NonCopyable {
 public:
  // The future is ready once `update` is durable. Concurrent updates share a commit, in submission order.
  virtual std::future<Result<CommitResult>> submit(ConversationUpdate update) = 0;
  Result<CommitResult> commit(ConversationUpdate update) { return submit(std::move(update)).get(); }
  // `observer` is called after each commit of this node, and must not block.
  virtual void set_commit_observer(std::function<void(const CommitNotification&)> observer) = 0;

  virtual Result<Conversation> find(Id id) = 0;
  // The conversations of `ids` that exist.
  virtual Result<std::vector<Conversation>> find_all(const std::vector<Id>& ids) = 0;
  // Newest first; with a search text, the better matches come first.
  virtual Result<std::vector<Conversation>> list(const ConversationFilter& filter) = 0;
  virtual Result<std::vector<Event>> list_events(Id conversation) = 0;
  virtual Result<std::vector<Id>> find_overdue(Time now, int limit) = 0;
  virtual Result<Blob> load_blob(const BlobRef& ref) = 0;
  // Whether commits are possible.
  virtual Status check_writable() = 0;
};

struct ClaimLimit {
  enum class Order {
    // Jobs that are due, by their due times.
    due,
    // The oldest job, if it is due.
    strict,
    // The oldest job that is not leased and was queued after `queued_after`, due or not.
    probe,
  };

  int max_jobs = 0;
  // If set, the maximum number of the queue's jobs that may be leased across all nodes.
  std::optional<int> cluster_limit;
  Order order = Order::due;
  Time queued_after;
};
constexpr auto get_enum_names(ClaimLimit::Order) { return std::array{"due", "strict", "probe"}; }

struct LeaseRenewal {
  JobLease lease;
  // False if the job was deleted, or belongs to another attempt.
  bool is_held = false;
};

struct ExpiredJob {
  JobLease lease;
  bool is_leased = false;
};

class JobQueue : public NonCopyable {
 public:
  virtual Result<std::vector<std::string>> find_due_queues(Time now) = 0;
  // Leases jobs from each queue in `limits_by_queue`, up to its limit.
  virtual Result<std::vector<Job>> claim(const std::map<std::string, ClaimLimit>& limits_by_queue, Time now,
                                         Time lease_expires_at) = 0;
  // A job that a commit has locked is neither renewed nor in the result.
  virtual Result<std::vector<LeaseRenewal>> renew(const std::vector<JobLease>& leases,
                                                  Time lease_expires_at) = 0;
  // Ends the backoff of the queue's jobs, so that they are claimed oldest first.
  virtual Status make_due(const std::string& queue_name) = 0;
  // Documents to send that are past their timeLimit.
  virtual Result<std::vector<ExpiredJob>> find_expired(Time now, int limit) = 0;
};

}  // namespace waybill

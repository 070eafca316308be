#pragma once

#include "gateway/model/effects.hpp"
#include "gateway/model/settings.hpp"
#include "gateway/model/subject.hpp"

// Conversation transitions are pure: they map a state and an event to a new state and effects.
namespace waybill::engine {

struct NodePolicy {
  Installation installation;
  MessagingSettings messaging;
};

// One transition in progress, with the operations that all handlers share. Its references are valid only
// during that transition.
struct Transition {
  Conversation& conversation;
  const RoutingSnapshot& routing;
  const NodePolicy& policy;
  // The timer clock, for deadlines and due times.
  Time now;
  // For the timestamps of events.
  Time wall_time = now;
  // Resolves the conversation's storage names. If null, no party was renamed.
  const TradingConfig* trading = nullptr;
  Effects effects;

  // The current names, for message fields and texts.
  std::string get_host_name() const;
  std::string get_partner_name() const;

  void record_event(std::string kind, std::string detail);
  void record_events(const std::vector<Event>& events);
  void reject(Error error) { effects.rejection = std::move(error); }

  // Publishes a message with the conversation's fields to the private processes.
  Message& publish(Suffix suffix, const StoredDocument* document = nullptr);
  Message& publish_status(Suffix suffix, const Error& outcome, const StoredDocument* document = nullptr);
  // Copies to observers a message that a private process published to the gateway.
  void publish_to_observers(Suffix suffix, const Fields& fields, const BlobRef& payload);
  // Does nothing unless the publisher on a private subject requested advisories.
  void publish_advisory(const std::string& advisory, Fields fields);

  void enqueue_job(JobKind kind);
  void retry_job(JobKind kind, int attempt, Time due_at);
  void drop_job(JobKind kind);

  // Publishes the outcome to the private process that published the document. An EDI outcome is published
  // only once.
  void publish_outcome(const Error& outcome);
  // Sets the final state, and publishes the outcome and its advisory.
  void end_conversation(const Error& outcome);
};

// Jobs in one queue share a limit on concurrent transfers.
std::string get_queue_name(const Conversation& conversation, JobKind kind);
// Identifies an agreement by the storage names of its parties.
struct AgreementName {
  std::string_view host;
  std::string_view partner;
  std::string_view standard;
};
// Returns nullopt unless `queue_name` is a queue of outbound documents.
std::optional<AgreementName> parse_queue_agreement(std::string_view queue_name);
// Whether the queue's requests keep their connections open until the response.
bool is_synchronous_queue(std::string_view queue_name);
// Whether the queue's requests wait to be batched into one interchange.
bool is_batching_queue(std::string_view queue_name);
bool is_synchronous(const Conversation& conversation);

// "po.xml, 1024 bytes"
std::string describe_document(const StoredDocument& document);

}  // namespace waybill::engine

#pragma once

#include <map>
#include <span>

#include "gateway/engine/edi/edi.hpp"
#include "protocols/edi/sets.hpp"

// Internal declarations shared by the files of this directory.
namespace waybill::engine {

// An EDI agreement with its settings and syntax. Immutable; `context` must outlive it.
struct EdiContext {
  EdiContext(Context& engine_context, ResolvedAgreement resolved_agreement);
  static Result<EdiContext> create(Context& context, const Conversation& conversation);

  // The key prefix of this agreement's counters and references in the database.
  std::string get_key_prefix() const;
  // The reference of an outbound interchange of acknowledgments, distinct from those of requests.
  std::string make_acknowledgment_reference(const std::string& name) const;
  ControlNumberRequest make_control_number_request(std::int64_t interchange_count,
                                                   std::int64_t group_count) const;
  // Creates a conversation under this agreement.
  Conversation make_conversation(Role role, EdiKind kind) const;

  Context& context;
  const ResolvedAgreement route;
  const EdiSettings& settings;
  const edi::Syntax& syntax;
};

const edi::Syntax& get_edi_syntax(std::string_view standard);
const edi::Syntax& get_edi_syntax(const Agreement& agreement);
const EdiIdentity& get_edi_identity(const Party& party, const Agreement& agreement);
std::string get_edi_content_type(const edi::Syntax& syntax);
// Adds a syntax error to each interchange whose sender is not `from` or whose receiver is not `to`.
void check_parties(edi::EnvelopeTree& envelope_tree, const Agreement& agreement, const Party& from,
                   const Party& to);
// Returns the first error and the number of remaining errors.
std::string summarize_syntax_errors(const edi::SyntaxErrors& syntax_errors);

// The name by which an acknowledgment refers to an interchange or a group.
std::string format_interchange_name(std::string_view control);
std::string format_group_name(std::string_view code, std::string_view control);
// For each group of `sets`, its entry in EdiState's list of expected acknowledgments: the group name in X12,
// and the interchange name in EDIFACT. A repeated name gets a numeric suffix.
std::map<const edi::Group*, std::string> get_ack_names(const edi::Syntax& syntax,
                                                       std::span<const edi::TransactionSetRef> sets);

// The transaction sets of `interchange`, in order.
std::vector<edi::TransactionSetRef> list_transaction_sets(const edi::Syntax& syntax, const Blob& file,
                                                          const edi::Interchange& interchange);
// Neither the set nor its group has a syntax error.
bool is_valid_set(const edi::TransactionSetRef& set_ref);
// Type, versions, control numbers and the test flag.
Fields make_edi_fields(const edi::TransactionSetRef& set_ref);
std::string format_edi_operation(const Fields& fields);
// Indexes all of `keys`, and stores the first 20 in the conversation for display.
void add_business_keys(Transition& transition, const std::vector<BusinessKey>& keys);

// Runs the initial transition of a conversation that `transition` creates.
ChildConversation make_child_conversation(const Transition& transition, Conversation conversation,
                                          const InitialTransition& initial_transition);

// Conversation updates that are submitted together, so that they share group commits. Not thread-safe.
class PendingCommits {
 public:
  explicit PendingCommits(Context& context) : context_(context) {}
  // Waits, because the submitted functions refer to the caller's variables.
  ~PendingCommits() { std::ignore = wait_all(); }

  void submit(Id conversation, std::function<void(Transition&)> apply_transition,
              std::vector<Blob> blobs = {});
  Result<std::vector<Conversation>> wait_all();

 private:
  Context& context_;
  std::vector<std::future<Result<CommitResult>>> pending_;
};

// splitter.cpp: delivers a file's sets and acknowledges it. Resumes where an earlier attempt stopped.
Status split_file(const EdiContext& edi_context, const Conversation& file,
                  const std::function<bool()>& is_cancelled);

// enveloper.cpp: adds the sets of one interchange by calling `add_sets`, which returns the cumulative set
// count.
using SetWriterCallback =
    std::function<Status(const std::function<Result<std::int64_t>(const Blob&)>& add_sets)>;
struct OutboundInterchange {
  HashedDocument hashed_document;
  edi::EnvelopeTree envelope_tree;

  std::vector<edi::TransactionSetRef> list_sets(const edi::Syntax& syntax) const;
  std::int64_t count_groups() const;
};
// Uses the versions and control numbers of `edi_state`.
Result<OutboundInterchange> build_interchange(const EdiContext& edi_context, const EdiState& edi_state,
                                              const SetWriterCallback& write_sets);
// Makes `outbound_interchange` the conversation's document.
void handle_enveloped(Transition& transition, const EdiContext& edi_context,
                      const OutboundInterchange& outbound_interchange);
// Records in `edi_state` the acknowledgments expected for `sets`, and the fields of the first set.
void set_expected_acks(EdiState& edi_state, const EdiContext& edi_context,
                       std::span<const edi::TransactionSetRef> sets);
Result<Conversation> envelope_request(const EdiContext& edi_context, const Conversation& request);

// batcher.cpp
Status collect_batch(const EdiContext& edi_context, const Job& job, const Conversation& request);
// Assigns control numbers and envelopes the requests that join `batch`.
Result<Conversation> write_batch(const EdiContext& edi_context, const Conversation& batch);
// Queues the send job, with an empty document until that job writes the interchange.
Status queue_batch(Context& context, std::variant<Conversation, Id> batch);
// Applies the transport outcome of `batch` to each member request.
Status propagate_batch_outcome(Context& context, const Conversation& batch);

}  // namespace waybill::engine

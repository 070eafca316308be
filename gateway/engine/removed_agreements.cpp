#include "gateway/engine/removed_agreements.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>
#include <set>

namespace waybill::engine {
namespace {

std::set<AgreementKey> list_agreement_keys(const TradingConfig& trading) {
  std::set<AgreementKey> keys;
  for (const auto& agreement : trading.agreements) {
    keys.insert({trading.hosts.at(agreement.host).storage_name,
                 trading.partners.at(agreement.partner).storage_name, agreement.standard});
  }
  return keys;
}

void handle_agreement_removed(Transition& transition) {
  const auto& conversation = transition.conversation;
  const auto reason =
      fmt::format("an admin removed the {} agreement between {} and {}", conversation.standard,
                  transition.get_host_name(), transition.get_partner_name());
  if (conversation.has_ended() || conversation.state == State::awaiting_confirmation) {
    transition.record_event("discarded", "its remaining jobs were dropped: " + reason);
  } else {
    // Where no INITIATOR.RESPONSE is due, only a failure is reported, as an ERROR.
    const bool is_response_due =
        conversation.role == Role::initiator && !(conversation.edi && conversation.edi->is_reported);
    transition.end_conversation(
        {is_response_due ? Code::given_up : Code::configuration,
         fmt::format("discarded while {}: {}", to_string(conversation.state), reason)});
  }
  // No job can run without its agreement, not even one that end() has just queued.
  transition.effects.jobs.clear();
  for (const auto kind : {JobKind::send, JobKind::receipt, JobKind::edi}) transition.drop_job(kind);
}

}  // namespace

std::vector<AgreementKey> find_removed_agreements(const TradingConfig& current, const TradingConfig& next) {
  std::vector<AgreementKey> removed;
  std::ranges::set_difference(list_agreement_keys(current), list_agreement_keys(next),
                              std::back_inserter(removed));
  return removed;
}

Status discard_open_work(const Context& context, const std::vector<OpenWork>& open_work) {
  constexpr std::size_t max_pending_commits = 500;
  std::deque<std::future<Result<CommitResult>>> commits;
  for (const auto& work : open_work) {
    commits.push_back(context.conversation_store.submit(
        {work.conversation, context.make_transition_function(handle_agreement_removed)}));
    if (commits.size() < max_pending_commits) continue;
    WB_TRY(commits.front().get());
    commits.pop_front();
  }
  for (auto& commit : commits) WB_TRY(commit.get());
  if (!open_work.empty()) spdlog::warn("discarded {} conversations of removed agreements", open_work.size());
  return {};
}

}  // namespace waybill::engine

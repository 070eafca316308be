#include <algorithm>
#include <set>

#include "gateway/engine/mail/mail.hpp"

namespace waybill::engine {
namespace {

// The stored states of mail that is still in the mailbox. The first two still need post-processing.
constexpr const char* accepted_mail_state = "taken";
constexpr const char* rejected_mail_state = "set aside";
constexpr const char* retained_mail_state = "left";
// One thread downloads while the others unpackage and commit.
constexpr std::size_t max_mail_threads = 8;

class MailboxPoller final : public SourcePoller {
 public:
  Status poll_source(PollCycle& poll_cycle) override {
    WB_TRY(open_mailbox(poll_cycle));
    const auto ids = WB_TRY(mailbox_->list_message_ids());
    auto status = delete_unlisted_items(poll_cycle, ids);
    if (status) status = process_new_mail(poll_cycle, ids);
    // Runs even after a failure, but not earlier: no mail is flagged or deleted before its commit.
    post_process_mail(poll_cycle);
    const auto close_status = mailbox_->close_session();
    return status ? close_status : status;
  }

 private:
  // The mailbox and its connection are reused until the configuration changes.
  Status open_mailbox(const PollCycle& poll_cycle) {
    if (!trading_index_) {
      for (auto& item : WB_TRY(poll_cycle.poll_store.load_items(poll_cycle.source)))
        states_by_id_[item.name] = std::move(item.version);
    }
    const auto& [route, receive_settings] = poll_cycle.targets.front();
    if (trading_index_ == route.trading_index) return {};
    mailbox_ = WB_TRY(poll_cycle.client_factory.open_mailbox(
        receive_settings.endpoint, *receive_settings.mail, poll_cycle.is_cancelled));
    trading_index_ = route.trading_index;
    return {};
  }

  Status delete_unlisted_items(const PollCycle& poll_cycle, const std::vector<std::string>& ids) {
    const std::set<std::string_view> listed_ids(ids.begin(), ids.end());
    std::vector<std::string> unlisted_ids;
    for (const auto& [id, state] : states_by_id_) {
      if (!listed_ids.contains(id)) unlisted_ids.push_back(id);
    }
    WB_TRY(poll_cycle.poll_store.delete_items(poll_cycle.source, unlisted_ids));
    for (const auto& id : unlisted_ids) states_by_id_.erase(id);
    return {};
  }

  Status process_new_mail(const PollCycle& poll_cycle, std::vector<std::string> ids) {
    std::erase_if(ids, [&](const std::string& id) { return states_by_id_.contains(id); });
    // A mail that breaks the session is moved to the end, so that it cannot block the others indefinitely.
    if (std::erase(ids, first_failed_id_) > 0) ids.push_back(first_failed_id_);
    first_failed_id_.clear();
    std::vector<std::optional<MailOutcome>> outcomes(ids.size());
    const auto process_mail = [&](std::size_t i) -> Status {
      const auto mail = WB_TRY(download_mail(poll_cycle, ids[i]));
      outcomes[i] = WB_TRY(receive_mail(poll_cycle, ids[i], mail));
      return {};
    };
    const auto save_outcomes = [&] {
      std::vector<PolledItem> items;
      for (std::size_t i = 0; i < ids.size(); ++i) {
        const auto outcome = std::exchange(outcomes[i], std::nullopt).value_or(MailOutcome::deferred);
        if (outcome != MailOutcome::deferred)
          items.push_back(
              {ids[i], "", outcome == MailOutcome::accepted ? accepted_mail_state : rejected_mail_state});
      }
      return save_items(poll_cycle, items);
    };
    return poll_cycle.process_in_parallel(ids.size(), max_mail_threads, process_mail, save_outcomes);
  }

  Result<Blob> download_mail(const PollCycle& poll_cycle, const std::string& id) {
    const auto writer = poll_cycle.context.blob_store.create();
    const std::scoped_lock lock(connection_mutex_);
    const auto download_status = mailbox_->download(id, *writer);
    if (!download_status && first_failed_id_.empty()) first_failed_id_ = id;
    WB_TRY(download_status);
    return writer->finish();
  }

  Status save_items(const PollCycle& poll_cycle, const std::vector<PolledItem>& items) {
    for (const auto& item : items) states_by_id_[item.name] = item.version;
    return poll_cycle.poll_store.save_items(poll_cycle.source, items);
  }

  void post_process_mail(PollCycle& poll_cycle) {
    for (const auto* state : {accepted_mail_state, rejected_mail_state}) {
      const auto status = post_process_mail(poll_cycle, state);
      if (!status) poll_cycle.item_errors.emplace(state, status.error());
    }
  }

  Status post_process_mail(const PollCycle& poll_cycle, std::string_view selected_state) {
    const auto& settings = *poll_cycle.targets.front().receive_settings.mail;
    std::vector<std::string> ids;
    std::vector<PolledItem> retained_items;
    for (const auto& [id, state] : states_by_id_) {
      if (state != selected_state) continue;
      ids.push_back(id);
      retained_items.push_back({id, "", retained_mail_state});
    }
    const bool is_rejected = selected_state == rejected_mail_state;
    // The items of removed or moved mail are deleted once the mailbox no longer lists them.
    if (!is_rejected && settings.post_process == PostProcessAction::remove) return mailbox_->remove(ids);
    if (!is_rejected && settings.post_process == PostProcessAction::move)
      return mailbox_->move(ids, settings.move_to);
    WB_TRY(is_rejected ? mailbox_->move(ids, settings.rejected_mailbox) : mailbox_->mark_read(ids));
    return save_items(poll_cycle, retained_items);
  }

  // The configuration of the last poll cycle; null before the first.
  std::shared_ptr<const TradingIndex> trading_index_;
  std::unique_ptr<Mailbox> mailbox_;
  std::mutex connection_mutex_;
  std::map<std::string, std::string> states_by_id_;
  std::string first_failed_id_;
};

}  // namespace

std::unique_ptr<SourcePoller> make_mailbox_poller() { return std::make_unique<MailboxPoller>(); }

}  // namespace waybill::engine

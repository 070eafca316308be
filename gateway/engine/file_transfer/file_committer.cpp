#include "gateway/engine/file_transfer/file_committer.hpp"

#include <fmt/core.h>

#include <thread>

#include "gateway/engine/edi/edi.hpp"

namespace waybill::engine {
namespace {

Status report_growth(const PollCycle& poll_cycle, const PollTarget& target, const PolledItem& delivered,
                     std::uint64_t new_size, const std::string& consequence) {
  const Error error{
      Code::truncated,
      fmt::format("{} grew from {} to {} bytes after it was delivered{}, so that delivery may be "
                  "incomplete; {}",
                  quote(delivered.name), delivered.size.value(), new_size,
                  delivered.conversation ? " in conversation " + delivered.conversation->text() : "",
                  consequence)};
  if (delivered.conversation) {
    const auto reported =
        poll_cycle.context.commit_transition(*delivered.conversation, [&](Transition& step) {
          step.record_event("file-grew", error.message);
          step.publish_status(Suffix::error, error);
        });
    if (reported) return {};
    if (reported.error().code != Code::not_found) return std::unexpected(reported.error());
  }
  poll_cycle.inbound_service.reject_unauthenticated(
      MessageSource{&target.route, target.receive_settings.transport, "", {{"polled", poll_cycle.source}}},
      error);
  return {};
}

}  // namespace

Error make_only_copy_error(const std::string& name, const Error& reason) {
  return {reason.code, quote(name) + " is no longer on the server, and is stored here: " + reason.message};
}

// Unless the server is known to still have the file, the commit is repeated until it succeeds or the node
// stops.
Status FileCommitter::commit_durably(const Download& download,
                                     const std::function<Status()>& commit_once) const {
  while (true) {
    auto committed = commit_once();
    if (committed || !committed.error().retry || poll_cycle_.is_stopped()) return committed;
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    if (download.state == RemoteState::unchanged &&
        get_remote_state(session_, file_, download.attributes) == RemoteState::unchanged)
      return committed;
  }
}

Status FileCommitter::commit_rejected(const Download& download, const Error& error, bool is_fragment) {
  return commit_durably(download, [&]() -> Status {
    return reject_file(poll_cycle_, WB_TRY(make_polled_file(download)), error, is_fragment);
  });
}

// The nonce is stored before the commit, so that a crash cannot give the same file a second key.
Result<PolledFile> FileCommitter::make_polled_file(const Download& download) {
  const auto& modified = download.attributes.modified_at;
  if (!modified && tracked_file_.processed_item.nonce.empty()) {
    auto item = tracked_file_.processed_item;
    item.nonce = Id::make().text();
    WB_TRY(poll_cycle_.poll_store.save_items(poll_cycle_.source, {item}));
    tracked_file_.is_stored = true;
    tracked_file_.processed_item.nonce = item.nonce;
  }
  const auto& target = session_.target;
  const auto version = modified ? format_time(*modified) : tracked_file_.processed_item.nonce;
  return PolledFile{target, download.hashed_document,
                    make_file_key(target, file_.name, version, download.hashed_document.sha256),
                    fmt::format("{} from {}, {}", quote(file_.name), target.receive_settings.endpoint.url,
                                tracked_file_.file_version)};
}

Status FileCommitter::commit(const Download& download, bool is_only_copy) {
  // `file_version` also changes when the server occasionally fails to report a time.
  const bool has_same_format = tracked_file_.file_version.starts_with("listed") ==
                               tracked_file_.processed_item.version.starts_with("listed");
  const bool is_later_file = tracked_file_.may_be_replaced && has_same_format &&
                             tracked_file_.file_version != tracked_file_.processed_item.version;
  if (download.hashed_document.sha256 == tracked_file_.processed_item.sha256 && !is_later_file) return {};
  return commit_durably(
      download, [&]() -> Status { return deliver(WB_TRY(make_polled_file(download)), is_only_copy); });
}

Status FileCommitter::deliver(const PolledFile& file, bool is_only_copy) {
  const auto& content = file.hashed_document.document.content;
  const auto previous_item = tracked_file_.processed_item.sha256.empty() && tracked_file_.predecessor
                                 ? tracked_file_.predecessor->item
                                 : tracked_file_.processed_item;
  const bool has_grown = previous_item.size && std::cmp_less(*previous_item.size, content.size()) &&
                         WB_TRY(has_prefix(content, *previous_item.size, previous_item.sha256));
  const auto inbound_messages = unpack(file, has_grown ? *previous_item.size : 0);
  if (!inbound_messages)
    return is_server_error(inbound_messages.error()) ? std::unexpected(inbound_messages.error())
                                                     : reject(file, inbound_messages.error(), is_only_copy);
  std::optional<Id> conversation;
  for (const auto& inbound_message : *inbound_messages) {
    const auto accepted = poll_cycle_.inbound_service.accept(inbound_message);
    if (!accepted && is_server_error(accepted.error())) return std::unexpected(accepted.error());
    if (!accepted) WB_TRY(poll_cycle_.inbound_service.reject(inbound_message, accepted.error()));
    if (accepted && !conversation) conversation = accepted->conversation.id;
  }
  if (has_grown) {
    WB_TRY(report_growth(poll_cycle_, session_.target, previous_item, content.size(),
                         "the longer file has been taken too"));
    conversation = previous_item.conversation.or_else([&] { return conversation; });
  }
  tracked_file_.processed_item.sha256 = file.hashed_document.sha256;
  tracked_file_.processed_item.size =
      conversation ? std::optional<std::int64_t>(content.size()) : std::nullopt;
  tracked_file_.processed_item.conversation = conversation;
  tracked_file_.processed_item.nonce.clear();
  tracked_file_.has_unsaved_changes = true;
  return {};
}

// An EDI agreement itself rejects a truncated interchange, acknowledges that, and keeps the complete ones
// before it.
Result<std::vector<InboundMessage>> FileCommitter::unpack(const PolledFile& file,
                                                          std::uint64_t delivered_bytes) const {
  auto inbound_messages = WB_TRY(unpack_file(file, poll_cycle_.context.blob_store, delivered_bytes));
  if (!tracked_file_.is_incomplete || requires_pgp(session_.target) ||
      WB_TRY(select_agreement_by_content(inbound_messages.front())).agreement.edi)
    return inbound_messages;
  return fail(Code::truncated, fmt::format("its content is incomplete at {} bytes",
                                           file.hashed_document.document.content.size()));
}

Status FileCommitter::reject(const PolledFile& file, const Error& reason, bool is_only_copy) {
  const auto error =
      is_only_copy ? make_only_copy_error(file_.name, reason)
                   : Error{reason.code, quote(file_.name) + " is left on the server: " + reason.message};
  WB_TRY(reject_file(poll_cycle_, file, error));
  tracked_file_.is_rejected = true;
  tracked_file_.last_error = error;
  return {};
}

Status reject_retained(const PollCycle& poll_cycle, const PollTarget& target, const std::string& name,
                       TrackedFile& tracked_file) {
  const PolledFile file{
      target, *tracked_file.retained_download,
      make_file_key(target, name, tracked_file.file_version, tracked_file.retained_download->sha256),
      fmt::format("{} from {}, {}", quote(name), target.receive_settings.endpoint.url,
                  tracked_file.file_version)};
  const Error reason{Code::truncated, fmt::format("its upload seemed unfinished at {} bytes",
                                                  file.hashed_document.document.content.size())};
  WB_TRY(
      reject_file(poll_cycle, file, make_only_copy_error(name, reason), tracked_file.is_retained_fragment));
  tracked_file.retained_download.reset();
  return {};
}

Status check_archived_file(const PollCycle& poll_cycle, DirectorySession& session, RemovedFile& removed) {
  removed.archive_checked_at = now();
  const auto size = session.remote->stat_file(removed.archive_path).value_or(FileStat()).attributes.size;
  if (!size || !removed.item.size || std::cmp_less_equal(*size, *removed.item.size)) return {};
  WB_TRY(report_growth(poll_cycle, session.target, removed.item, *size,
                       "move " + quote(removed.archive_path) + " back to have it delivered"));
  removed.archive_path.clear();
  removed.item.size.reset();
  return {};
}

}  // namespace waybill::engine

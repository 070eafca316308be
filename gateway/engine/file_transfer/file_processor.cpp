#include "gateway/engine/file_transfer/file_processor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "gateway/engine/file_transfer/completeness.hpp"
#include "gateway/engine/file_transfer/file_committer.hpp"
#include "gateway/model/file_names.hpp"

namespace waybill::engine {
namespace {

// Without modification times, a file up to this size is downloaded again just before it is deleted.
constexpr std::uint64_t max_reverified_bytes = std::uint64_t{16} << 20;
// Consecutive downloads of a file that changes during each.
constexpr int max_download_count = 3;

// How long a visibly incomplete file may stay unchanged before it is rejected.
Duration get_stall_timeout(const FileTransferSettings& settings) {
  return std::max<Duration>(10 * settings.min_stable_duration, std::chrono::seconds(30));
}

std::string format_file_version(const FileAttributes& attributes, const ListedFile& file) {
  if (attributes.size && attributes.modified_at)
    return fmt::format("{} bytes of {}", *attributes.size, format_time(*attributes.modified_at));
  return "listed " + escape_unprintable(file.listing_line) +
         (attributes.size ? fmt::format(", {} bytes", *attributes.size) : "") +
         (attributes.modified_at ? ", of " + format_time(*attributes.modified_at) : "");
}

class FileProcessor {
 public:
  FileProcessor(const PollCycle& poll_cycle, DirectorySession& session, const ListedFile& file,
                TrackedFile& tracked_file)
      : poll_cycle_(poll_cycle),
        session_(session),
        remote_(*session.remote),
        settings_(*session.target.receive_settings.file_transfer),
        file_(file),
        tracked_file_(tracked_file),
        committer_(poll_cycle, session, file, tracked_file) {}

  Status run() {
    tracked_file_.processed_item.name = file_.name;
    tracked_file_.retained_download.reset();
    WB_TRY(refresh_attributes());
    const bool is_new_version = tracked_file_.file_version != tracked_file_.processed_item.version;
    if (is_new_version) tracked_file_.is_rejected = tracked_file_.survives_removal = false;
    if (is_new_version && (!is_stable() || awaits_more_content())) return {};
    // Without a modification time, only the content shows a rewrite.
    if (is_new_version || !tracked_file_.attributes.modified_at) {
      if (!WB_TRY(download_and_commit())) return {};
      tracked_file_.processed_item.version = tracked_file_.file_version;
      tracked_file_.has_unsaved_changes = tracked_file_.has_unsaved_changes || is_new_version;
    }
    tracked_file_.may_be_replaced = false;
    if (std::exchange(tracked_file_.processed_item.listing_line, file_.listing_line) != file_.listing_line)
      tracked_file_.has_unsaved_changes = true;
    if (tracked_file_.removed) return finish_removal();
    return tracked_file_.is_rejected || settings_.post_process == PostProcessAction::leave
               ? Status()
               : remove_or_archive();
  }

  // Whether run() failed for a reason that concerns only this file.
  bool is_file_error(const Error& error) const {
    return was_rejected_ || (!error.retry && !is_server_error(error));
  }

 private:
  Status refresh_attributes() {
    is_stat_deferred_ = remote_.stat_opens_file() && !file_.listing_line.empty() &&
                        tracked_file_.processed_item.version.empty() &&
                        tracked_file_.downloaded_sha256.empty();
    tracked_file_.attributes =
        is_stat_deferred_ ? FileAttributes() : WB_TRY(remote_.stat_file(file_.name)).attributes;
    tracked_file_.checked_at = now();
    const auto file_version = format_file_version(tracked_file_.attributes, file_);
    if (file_version != std::exchange(tracked_file_.file_version, file_version))
      tracked_file_.unchanged_since = tracked_file_.checked_at;
    return {};
  }

  // A marker that is left over from the previous file of this name does not apply to the new one.
  bool has_valid_marker() const {
    return !settings_.marker_suffix.empty() && tracked_file_.processed_item.version.empty() &&
           !(tracked_file_.predecessor && tracked_file_.predecessor->has_stale_marker);
  }

  bool is_stable() const {
    return has_valid_marker() ||
           tracked_file_.checked_at >= tracked_file_.unchanged_since + settings_.min_stable_duration;
  }
  bool has_stalled() const {
    return tracked_file_.checked_at >= tracked_file_.unchanged_since + get_stall_timeout(settings_);
  }

  bool awaits_more_content() const {
    return tracked_file_.is_incomplete && tracked_file_.attributes.size &&
           tracked_file_.downloaded_version == tracked_file_.file_version && !has_stalled();
  }

  Status check_command(const CommandResult& result) {
    was_rejected_ = !result.status && result.reply != FailureReply::none;
    return result.status;
  }

  // True once the current version has been delivered or rejected.
  Result<bool> download_and_commit() {
    auto download =
        WB_TRY(download_file(session_, file_, tracked_file_.attributes, poll_cycle_.context.blob_store));
    for (int count = 1;
         download.state == RemoteState::changed && is_intact(download) && count < max_download_count;
         ++count) {
      download = WB_TRY(resolve_change(download));
      // The new version is not yet known to be stable.
      if (download.state == RemoteState::unchanged) download.state = RemoteState::changed;
      if (!may_have_replaced_) break;
    }
    if (download.state == RemoteState::absent) return WB_TRY(handle_only_copy(download));
    if (download.state == RemoteState::changed) {
      tracked_file_.unchanged_since = now();
      tracked_file_.downloaded_sha256 = download.hashed_document.sha256;
      return false;
    }
    if (const auto transfer_status = check_transfer(download); !transfer_status) {
      retain_download(download, true);
      return std::unexpected(transfer_status.error());
    }
    const bool is_unchanged = download.hashed_document.sha256 == tracked_file_.downloaded_sha256;
    record_download(download);
    if (is_unchanged && tracked_file_.file_version == tracked_file_.processed_item.version) return true;
    if (download.state == RemoteState::unchanged && !is_stable()) {
      retain_download(download, false);
      return false;
    }
    tracked_file_.is_incomplete = WB_TRY(is_incomplete(download));
    // With `steady_for: 0s` the partner renames its files, and a rejected one is processed again if it
    // changes.
    const bool skips_wait =
        settings_.min_stable_duration == Duration::zero() && requires_pgp(session_.target);
    if (tracked_file_.is_incomplete && !has_stalled() && !skips_wait) {
      retain_download(download, false);
      return false;
    }
    WB_TRY(committer_.commit(download, false));
    return true;
  }

  bool is_intact(const Download& download) const {
    return download.transfer.status &&
           download.get_size() == download.attributes.size.value_or(download.get_size());
  }

  // The file is being written to, or the server deleted it on read and now shows the next one of that name.
  Result<Download> resolve_change(const Download& first) {
    const auto attributes = remote_.stat_file(file_.name).value_or(FileStat()).attributes;
    const auto entry = session_.listing.find_file(file_.name).value_or(std::nullopt);
    auto second =
        WB_TRY(download_file(session_, entry.value_or(file_), attributes, poll_cycle_.context.blob_store));
    may_have_replaced_ = second.state != RemoteState::unchanged &&
                         !WB_TRY(has_prefix(second.hashed_document.document.content, first.get_size(),
                                            first.hashed_document.sha256));
    if (may_have_replaced_ && second.state == RemoteState::absent) {
      WB_TRY(handle_only_copy(first));
      tracked_file_.processed_item = {file_.name};
    } else if (may_have_replaced_) {
      const Error error{Code::ftp,
                        quote(file_.name) + " was replaced during its download; this is the earlier content"};
      WB_TRY(committer_.commit_rejected(first, error, false));
    }
    return second;
  }

  Status check_transfer(const Download& download) {
    WB_TRY(check_command(download.transfer));
    const auto size = download.get_size();
    // A listing may report a wrong size, so a short download is complete if it has the same content twice.
    const bool is_same_content = download.hashed_document.sha256 == tracked_file_.downloaded_sha256;
    const auto expected_size =
        download.attributes.size.value_or(is_same_content ? size : file_.size.value_or(size));
    if (size >= expected_size) return {};
    tracked_file_.downloaded_sha256 = download.hashed_document.sha256;
    was_rejected_ = true;
    return make_transient_error(
        Code::ftp, fmt::format("{} has {} bytes, but {} came", quote(file_.name), expected_size, size));
  }

  // A server may delete the file some time after it was read.
  void retain_download(const Download& download, bool is_fragment) {
    if (download.get_size() == 0) return;
    tracked_file_.retained_download = download.hashed_document;
    tracked_file_.is_retained_fragment = is_fragment;
  }

  // Restarts the wait for a stable file if the download shows a change that `file_version` could not.
  void record_download(const Download& download) {
    const auto& attributes = download.attributes;
    const bool is_first = tracked_file_.downloaded_sha256.empty() &&
                          tracked_file_.processed_item.version != tracked_file_.file_version;
    const auto& last_sha256 = tracked_file_.downloaded_sha256.empty() ? tracked_file_.processed_item.sha256
                                                                      : tracked_file_.downloaded_sha256;
    const bool has_same_version = tracked_file_.file_version == tracked_file_.downloaded_version ||
                                  tracked_file_.file_version == tracked_file_.processed_item.version;
    const bool version_shows_writes =
        tracked_file_.attributes.size || attributes.modified_at || file_.size == download.get_size();
    if (is_first ? !version_shows_writes
                 : has_same_version && last_sha256 != download.hashed_document.sha256) {
      tracked_file_.unchanged_since = tracked_file_.checked_at;
      if (!tracked_file_.processed_item.version.empty()) tracked_file_.processed_item.version = "superseded";
    }
    if (is_stat_deferred_) {
      if (attributes.modified_at)
        tracked_file_.unchanged_since = std::clamp(to_timer_time(*attributes.modified_at),
                                                   tracked_file_.unchanged_since, tracked_file_.checked_at);
      tracked_file_.attributes = attributes;
      tracked_file_.file_version = format_file_version(attributes, file_);
    }
    tracked_file_.downloaded_version = tracked_file_.file_version;
    tracked_file_.downloaded_sha256 = download.hashed_document.sha256;
    tracked_file_.downloaded_bytes = download.get_size();
  }

  Result<bool> is_incomplete(const Download& download) const {
    if (has_valid_marker() || download.hashed_document.sha256 == tracked_file_.processed_item.sha256)
      return false;
    return is_visibly_incomplete(download.hashed_document.document.content.to_stream(), file_.name);
  }

  Result<bool> handle_only_copy(const Download& download) {
    const auto size = download.get_size();
    // The partner removed it before we read it.
    if (!download.transfer.status && size == 0 && download.transfer.reply != FailureReply::none) return false;
    const auto expected_size = download.attributes.size.or_else([&] { return file_.size; });
    const bool is_fragment =
        download.transfer.status ? size < download.attributes.size.value_or(0) : size != expected_size;
    tracked_file_.file_version = format_file_version(download.attributes, file_);
    if (is_fragment) {
      const Error reason{Code::truncated, fmt::format("its download broke off after {} bytes", size)};
      WB_TRY(committer_.commit_rejected(download, make_only_copy_error(file_.name, reason), true));
    } else {
      tracked_file_.is_incomplete = WB_TRY(is_incomplete(download));
      WB_TRY(committer_.commit(download, true));
    }
    tracked_file_.is_rejected = false;
    tracked_file_.removed = {tracked_file_.processed_item, now()};
    return true;
  }

  // The partner may have written a new file while we committed.
  Result<bool> is_still_delivered_version() {
    if (tracked_file_.attributes.modified_at || tracked_file_.downloaded_bytes > max_reverified_bytes) {
      const auto state = get_remote_state(session_, file_, tracked_file_.attributes);
      tracked_file_.may_be_replaced = state == RemoteState::absent || state == RemoteState::unknown;
      return state == RemoteState::unchanged;
    }
    const auto download =
        WB_TRY(download_file(session_, file_, tracked_file_.attributes, poll_cycle_.context.blob_store));
    const bool is_same =
        download.transfer.status && download.hashed_document.sha256 == tracked_file_.processed_item.sha256;
    if (download.state == RemoteState::absent) {
      WB_TRY(handle_only_copy(download));
      return false;
    }
    WB_TRY(check_command(download.transfer));
    return is_same && download.state == RemoteState::unchanged;
  }

  Status remove_or_archive() {
    if (tracked_file_.survives_removal) return make_not_removed_error();
    if (!WB_TRY(is_still_delivered_version())) return tracked_file_.removed ? finish_removal() : Status();
    const auto archive_path =
        settings_.post_process == PostProcessAction::move ? WB_TRY(choose_archive_path()) : "";
    if (poll_cycle_.is_cancelled()) return make_transient_error(Code::unavailable, "the poll was stopped");
    const auto removal =
        archive_path.empty() ? remote_.remove(file_.name) : remote_.rename(file_.name, archive_path);
    tracked_file_.may_be_replaced = !removal.status && removal.reply == FailureReply::none;
    WB_TRY(check_command(removal));
    // Without modification times, a server that confirms a delete but keeps the file would cause a delivery
    // at every poll.
    const bool is_repeat = tracked_file_.predecessor &&
                           tracked_file_.predecessor->item.sha256 == tracked_file_.processed_item.sha256;
    tracked_file_.survives_removal =
        is_repeat && !tracked_file_.attributes.modified_at &&
        get_remote_state(session_, file_, tracked_file_.attributes) == RemoteState::unchanged;
    if (tracked_file_.survives_removal) return make_not_removed_error();
    tracked_file_.removed = {tracked_file_.processed_item, now(),
                             settings_.marker_suffix.empty() ? archive_path : "", now()};
    return finish_removal();
  }

  Status make_not_removed_error() const {
    return fail(Code::ftp, quote(file_.name) + " is still on the server, which confirmed its removal");
  }

  Status finish_removal() {
    // After a crash, a leftover row would make the next such file appear already processed.
    if (tracked_file_.is_stored && poll_cycle_.has_lease()) {
      WB_TRY(poll_cycle_.poll_store.delete_items(poll_cycle_.source, {file_.name}));
      tracked_file_.is_stored = false;
    }
    if (settings_.marker_suffix.empty()) return {};
    tracked_file_.removed->has_stale_marker = true;
    if (settings_.post_process == PostProcessAction::leave) return {};
    const auto removal = remote_.remove(file_.name + settings_.marker_suffix);
    tracked_file_.removed->has_stale_marker = !removal.status && removal.reply != FailureReply::not_found;
    return tracked_file_.removed->has_stale_marker ? check_command(removal) : Status();
  }

  Result<std::string> choose_archive_path() {
    std::call_once(session_.archive_creation_flag,
                   [&] { std::ignore = remote_.try_create_directory(settings_.move_to); });
    const auto directory = settings_.move_to + '/';
    auto presence = WB_TRY(remote_.stat_file(directory + file_.name)).presence;
    if (presence == Presence::unknown) {
      const auto entry = session_.archive_listing.find_file(file_.name, Time());
      if (entry && !*entry) presence = Presence::absent;
    }
    return directory +
           (presence == Presence::absent ? file_.name : add_name_tag(file_.name, Id::make().text()));
  }

  const PollCycle& poll_cycle_;
  DirectorySession& session_;
  RemoteDirectory& remote_;
  const FileTransferSettings& settings_;
  const ListedFile& file_;
  TrackedFile& tracked_file_;
  FileCommitter committer_;
  // The file has not been read yet, and a stat could make the server delete it.
  bool is_stat_deferred_ = false;
  bool may_have_replaced_ = false;
  bool was_rejected_ = false;
};

}  // namespace

Status process_listed_file(const PollCycle& poll_cycle, DirectorySession& session, const ListedFile& file,
                           TrackedFile& tracked_file) {
  FileProcessor processor(poll_cycle, session, file, tracked_file);
  auto status = processor.run();
  tracked_file.has_failed = !status;
  if (!status && !processor.is_file_error(status.error())) return status;
  if (!status) tracked_file.last_error = status.error();
  if (status && !tracked_file.is_rejected) tracked_file.last_error.reset();
  return {};
}

}  // namespace waybill::engine

#include "gateway/engine/file_transfer/file_upload.hpp"

#include <fmt/core.h>

#include "gateway/model/file_names.hpp"
#include "protocols/cms/digest.hpp"

namespace waybill::engine {
namespace {

// Calls `before_last_chunk` before it yields the chunk that ends `content`.
class LastChunkObserver final : public Source {
 public:
  LastChunkObserver(const Stream& content, std::function<Status()> before_last_chunk)
      : source_(content.open()),
        remaining_bytes_(content.size),
        before_last_chunk_(std::move(before_last_chunk)) {}

  Result<std::string_view> next() override {
    const auto chunk = WB_TRY(source_->next());
    remaining_bytes_ -= chunk.size();
    if (!chunk.empty() && remaining_bytes_ == 0) WB_TRY(before_last_chunk_());
    return chunk;
  }

 private:
  std::unique_ptr<Source> source_;
  std::uint64_t remaining_bytes_;
  std::function<Status()> before_last_chunk_;
};

Stream observe_last_chunk(const Stream& content, const std::function<Status()>& before_last_chunk) {
  return {content.size, [=] { return std::make_unique<LastChunkObserver>(content, before_last_chunk); }};
}

bool has_size(const FileStat& stat, std::optional<std::int64_t> size) {
  return stat.attributes.size && size && std::cmp_equal(*stat.attributes.size, *size);
}

}  // namespace

FileUpload::FileUpload(RemoteDirectory& directory, UploadStore& upload_store, const SendRequest& send_request,
                       UploadProgress progress)
    : directory_(directory),
      upload_store_(upload_store),
      send_request_(send_request),
      settings_(*send_request.resolved.agreement.send->file_transfer),
      listing_(directory),
      progress_(std::move(progress)),
      tag_(send_request.conversation.id.text() +
           (progress_.attachment_index > 0 ? "-" + std::to_string(progress_.attachment_index + 1) : "")),
      temporary_name_("." + tag_ + ".tmp") {}

Result<std::optional<std::string>> FileUpload::resume() {
  if (progress_.stage == UploadStage::delivered) return finish_delivery(true);
  if (progress_.stage == UploadStage::started && progress_.target_name.empty()) return std::nullopt;
  return settings_.use_temporary_name ? resume_rename() : resume_in_place();
}

Result<std::optional<std::string>> FileUpload::resume_rename() {
  const auto temporary = WB_TRY(locate_temporary());
  // A temporary file that still exists has not been delivered.
  if (temporary.presence == Presence::present) {
    progress_.stage = UploadStage::sent;
    return std::nullopt;
  }
  const bool is_in_doubt = progress_.stage == UploadStage::started;
  const bool has_disappeared = temporary.presence == Presence::absent;
  if (has_disappeared && is_in_doubt) return finish_delivery(true);
  if (has_disappeared && !progress_.target_name.empty() && WB_TRY(is_target_own_upload()))
    return finish_delivery(true);
  if (has_disappeared || progress_.stage == UploadStage::sent) {
    // Servers purge temporary files. But a server that consumes each upload must not get a copy with every
    // retry.
    if (!has_disappeared && !temporary.reported_missing) return std::nullopt;
    if (std::exchange(progress_.was_repeated, true)) return make_in_doubt_error(temporary_name_);
    return std::nullopt;
  }
  // Only a rename can tell whether the temporary file is there.
  if (is_in_doubt && settings_.if_exists != IfExistsAction::rename && WB_TRY(is_target_own_upload()))
    return finish_delivery(true);
  if (progress_.target_name.empty()) return std::nullopt;
  return rename_temporary(std::string(progress_.target_name),
                          is_in_doubt ? PreviousRename::in_doubt : PreviousRename::rejected);
}

Result<std::optional<std::string>> FileUpload::resume_in_place() {
  // The size is saved only once the name has proved free.
  if (!progress_.size) {
    progress_.target_name.clear();
    return std::nullopt;
  }
  const auto target = WB_TRY(locate_file(progress_.target_name));
  const bool is_sent = progress_.stage == UploadStage::sent;
  // Before that stage, a file of the same size may be the one to overwrite.
  if (has_size(target, progress_.size) && (is_sent || settings_.if_exists != IfExistsAction::overwrite))
    return finish_delivery(true);
  if (is_sent && target.presence != Presence::present) return make_in_doubt_error(progress_.target_name);
  // If the file exists, it is this job's partial upload.
  if (target.presence == Presence::absent) progress_.target_name.clear();
  return std::nullopt;
}

Result<std::string> FileUpload::run(const std::string& requested_name, const Stream& content) {
  return settings_.use_temporary_name ? upload_and_rename(requested_name, content)
                                      : upload_in_place(requested_name, content);
}

Result<std::string> FileUpload::upload_and_rename(const std::string& requested_name, const Stream& content) {
  // The server has confirmed a file that it does not show, and no rename has been tried.
  if (progress_.stage == UploadStage::stored && progress_.target_name.empty() && !progress_.size)
    return rename_temporary(requested_name, PreviousRename::none);
  // A server may delete a file whose upload is interrupted, which a retry must not mistake for a rename.
  const bool has_progress = progress_.stage != UploadStage::started || !progress_.target_name.empty();
  progress_ = {.attachment_index = progress_.attachment_index, .was_repeated = progress_.was_repeated};
  if (has_progress) WB_TRY(save_progress(UploadStage::started));
  if (settings_.if_exists == IfExistsAction::wait || settings_.if_exists == IfExistsAction::fail) {
    const auto presence = WB_TRY(locate_file(requested_name)).presence;
    if (presence != Presence::absent) return make_name_error(requested_name, presence);
  }
  bool is_sent = false;
  const auto upload = directory_.upload(temporary_name_, observe_last_chunk(content, [&] {
                                          is_sent = true;
                                          return Status();
                                        }));
  if (!upload.status && is_sent && upload.reply == FailureReply::none)
    WB_TRY(save_progress(UploadStage::sent));
  WB_TRY(upload.status);

  const auto stat = directory_.stat_file(temporary_name_);
  if (!stat) WB_TRY(save_progress(UploadStage::stored));
  const auto temporary = WB_TRY(stat);
  if (const auto size = temporary.attributes.size; size && *size != content.size)
    return make_transient_error(
        Code::ftp, fmt::format("the server confirmed {} bytes, but holds {}", content.size, *size));
  if (temporary.presence == Presence::present) progress_.size = content.size;
  return rename_temporary(requested_name, PreviousRename::none);
}

Result<std::string> FileUpload::rename_temporary(const std::string& requested_name,
                                                 PreviousRename previous_rename) {
  const auto previous_name = progress_.target_name;
  if (const auto name_status = choose_name(requested_name); !name_status) {
    progress_.target_name = previous_name;
    const auto& error = name_status.error();
    if (error.code != Code::cancelled)
      WB_TRY(save_progress(previous_rename == PreviousRename::in_doubt ? UploadStage::started
                                                                       : UploadStage::stored));
    if (!error.retry) std::ignore = directory_.remove(temporary_name_);
    return std::unexpected(error);
  }
  // Not every server renames over a file. After a rename in doubt, that file may be this job's upload.
  if (settings_.if_exists == IfExistsAction::overwrite && previous_rename == PreviousRename::none) {
    const auto target = directory_.stat_file(progress_.target_name);
    if (target && target->presence != Presence::absent)
      std::ignore = directory_.remove(progress_.target_name);
  }
  const auto rename = directory_.rename(temporary_name_, progress_.target_name);
  if (rename.status) return finish_delivery(false);
  if (rename.reply == FailureReply::none) return std::unexpected(rename.status.error());
  if (previous_rename == PreviousRename::in_doubt) progress_.target_name = previous_name;
  WB_TRY(save_progress(previous_rename == PreviousRename::in_doubt ? UploadStage::started
                                                                   : UploadStage::stored));
  return handle_rename_failure(rename, previous_rename);
}

Result<std::string> FileUpload::handle_rename_failure(const CommandResult& failure,
                                                      PreviousRename previous_rename) {
  auto error = failure.status.error();
  const auto temporary = locate_temporary().value_or(FileStat());
  const bool is_missing = temporary.presence != Presence::present &&
                          (failure.reply == FailureReply::not_found ||
                           (failure.reply == FailureReply::unavailable && temporary.reported_missing));
  if (is_missing && previous_rename == PreviousRename::none) {
    progress_.target_name.clear();
    WB_TRY(save_progress(UploadStage::delivered));
    return finish_delivery(false);
  }
  if (is_missing && previous_rename == PreviousRename::in_doubt) return finish_delivery(true);
  const bool has_disappeared = is_missing || temporary.presence == Presence::absent;
  // A server may rename the file and still answer with an error.
  if ((has_disappeared || (previous_rename == PreviousRename::in_doubt && !error.retry)) &&
      WB_TRY(is_target_own_upload()))
    return finish_delivery(previous_rename != PreviousRename::none);
  if (has_disappeared || (previous_rename == PreviousRename::in_doubt && !error.retry))
    return make_in_doubt_error(temporary_name_);
  if (!error.retry) std::ignore = directory_.remove(temporary_name_);
  if (!error.retry) error.message += "; if the server forbids renaming, say `temporary_name: false`";
  return std::unexpected(std::move(error));
}

Result<std::string> FileUpload::upload_in_place(const std::string& requested_name, const Stream& content) {
  if (progress_.target_name.empty()) {
    progress_.size.reset();
    const auto name_status = choose_name(requested_name);
    if (!name_status) progress_.target_name.clear();
    if (!name_status) WB_TRY(save_progress(UploadStage::started));
    WB_TRY(name_status);
  }
  progress_.size = content.size;
  WB_TRY(save_progress(UploadStage::started));
  const auto upload = directory_.upload(progress_.target_name, observe_last_chunk(content, [&]() -> Status {
                                          WB_TRY(save_progress(UploadStage::sent));
                                          return {};
                                        }));
  if (!upload.status && upload.reply != FailureReply::none) WB_TRY(save_progress(UploadStage::started));
  WB_TRY(upload.status);
  // Once a stat has succeeded, its "no such file" is trusted, which spares later uploads the listing.
  if (has_used_listing_ && !directory_.stat_opens_file())
    std::ignore = directory_.stat_file(progress_.target_name);
  return finish_delivery(false);
}

// An empty name means that the server consumed the file before it could be renamed.
Result<std::string> FileUpload::finish_delivery(bool is_from_previous_attempt) {
  const auto& name = progress_.target_name;
  if (name.empty())
    return quote(temporary_name_) + ", which the server confirmed and took before it was renamed";
  if (!settings_.marker_suffix.empty()) {
    const auto marker_status = [&]() -> Status {
      // The partner may have collected the file since.
      if (is_from_previous_attempt && WB_TRY(locate_file(name)).presence == Presence::absent) return {};
      return directory_.upload(name + settings_.marker_suffix, {}).status;
    }();
    if (!marker_status) WB_TRY(save_progress(UploadStage::delivered));
    WB_TRY(marker_status);
  }
  return quote(name) + (is_from_previous_attempt ? " by an earlier attempt" : "");
}

// The database decides between two uploads that both find a name free. The server is queried after the
// reservation, so that an upload which has just renamed its file and ended is detected too.
Status FileUpload::choose_name(const std::string& requested_name) {
  progress_.target_name = requested_name;
  auto presence = WB_TRY(save_progress(UploadStage::started)) ? Presence::absent : Presence::present;
  if (presence == Presence::absent && settings_.if_exists != IfExistsAction::overwrite &&
      !requested_name.contains(tag_))
    presence = WB_TRY(locate_file(requested_name)).presence;
  if (presence == Presence::absent) return {};
  if (settings_.if_exists != IfExistsAction::rename) return make_name_error(requested_name, presence);
  progress_.target_name = add_name_tag(requested_name, tag_);
  WB_TRY(save_progress(UploadStage::started));
  return {};
}

Result<FileStat> FileUpload::locate_file(const std::string& name) {
  auto stat = WB_TRY(directory_.stat_file(name));
  if (stat.presence != Presence::unknown) return stat;
  has_used_listing_ = true;
  const auto entry = listing_.find_file(name);
  if (!entry && entry.error().retry) return std::unexpected(entry.error());
  if (entry) stat.presence = *entry ? Presence::present : Presence::absent;
  if (entry && *entry) stat.attributes.size = (*entry)->size;
  return stat;
}

// Servers hide names that start with a dot, so it is absent only if a stat has shown it before and now misses
// it.
Result<FileStat> FileUpload::locate_temporary() {
  auto stat = WB_TRY(directory_.stat_file(temporary_name_));
  if (stat.presence == Presence::present || (stat.presence == Presence::absent && progress_.size))
    return stat;
  const auto entry = listing_.find_file(temporary_name_);
  if (entry && *entry) return FileStat{Presence::present};
  // A server that rejects listings may reject everything but uploads.
  return FileStat{.reported_missing = stat.reported_missing && (entry || stat.presence == Presence::absent)};
}

// The name was free when it was reserved, unless files are overwritten.
Result<bool> FileUpload::is_target_own_upload() {
  if (settings_.if_exists == IfExistsAction::overwrite) return false;
  const auto target = WB_TRY(locate_file(progress_.target_name));
  return target.presence == Presence::present &&
         (!target.attributes.size || !progress_.size || has_size(target, progress_.size));
}

std::unexpected<Error> FileUpload::make_name_error(const std::string& name, Presence presence) const {
  const auto reason = presence == Presence::present
                          ? quote(name) + " is already on the server"
                          : "the server does not tell whether " + quote(name) + " exists";
  return std::unexpected(Error{Code::ftp,
                               fmt::format("{}, and if_exists is {}", reason, to_string(settings_.if_exists)),
                               settings_.if_exists == IfExistsAction::wait});
}

std::unexpected<Error> FileUpload::make_in_doubt_error(const std::string& name) const {
  return fail(Code::ftp,
              "the outcome is unknown: " + quote(name) +
                  " was uploaded in full and can no longer be found on the server; ask the partner "
                  "whether it arrived before you resend it");
}

// False if another job has reserved the name.
Result<bool> FileUpload::save_progress(UploadStage stage) {
  progress_.stage = stage;
  const auto& endpoint = send_request_.resolved.agreement.send->endpoint;
  const auto location =
      fmt::format("{} {} {}", endpoint.url, endpoint.credentials ? endpoint.credentials->user : "",
                  to_lowercase(progress_.target_name));
  const bool reserves_name =
      !progress_.target_name.empty() && settings_.if_exists != IfExistsAction::overwrite;
  return upload_store_.reserve_target(
      {send_request_.conversation.id, JobKind::send, send_request_.attempt},
      reserves_name ? to_hex(cms::compute_digest(Digest::sha256, location)) : "", progress_);
}

}  // namespace waybill::engine

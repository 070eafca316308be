#pragma once

#include "gateway/engine/file_transfer/listing_cache.hpp"
#include "gateway/engine/sender.hpp"
#include "gateway/interfaces/transfer_stores.hpp"

namespace waybill::engine {

// Uploads one document, or one attachment. Its progress is saved with the job before the step that makes the
// file visible, and after any failure, so that a retry neither repeats a delivery nor assumes one. Used by
// one thread; the referenced arguments must outlive it.
class FileUpload {
 public:
  // `progress` is what earlier attempts saved for this part.
  FileUpload(RemoteDirectory& directory, UploadStore& upload_store, const SendRequest& send_request,
             UploadProgress progress);

  // Completes the upload if a previous attempt transferred all bytes. Like run(), it returns the description
  // for the audit trail; nullopt if run() must send the content.
  Result<std::optional<std::string>> resume();
  Result<std::string> run(const std::string& requested_name, const Stream& content);

 private:
  // What is known of earlier attempts to rename the temporary file.
  enum class PreviousRename { none, rejected, in_doubt };

  Result<std::optional<std::string>> resume_rename();
  Result<std::optional<std::string>> resume_in_place();
  Result<std::string> upload_and_rename(const std::string& requested_name, const Stream& content);
  Result<std::string> upload_in_place(const std::string& requested_name, const Stream& content);
  Result<std::string> rename_temporary(const std::string& requested_name, PreviousRename previous_rename);
  Result<std::string> handle_rename_failure(const CommandResult& failure, PreviousRename previous_rename);
  Result<std::string> finish_delivery(bool is_from_previous_attempt);

  Status choose_name(const std::string& requested_name);
  Result<FileStat> locate_file(const std::string& name);
  Result<FileStat> locate_temporary();
  Result<bool> is_target_own_upload();
  std::unexpected<Error> make_name_error(const std::string& name, Presence presence) const;
  std::unexpected<Error> make_in_doubt_error(const std::string& name) const;
  Result<bool> save_progress(UploadStage stage);

  RemoteDirectory& directory_;
  UploadStore& upload_store_;
  const SendRequest& send_request_;
  const FileTransferSettings& settings_;
  ListingCache listing_;
  bool has_used_listing_ = false;
  UploadProgress progress_;
  const std::string tag_;
  const std::string temporary_name_;
};

}  // namespace waybill::engine

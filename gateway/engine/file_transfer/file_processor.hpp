#pragma once

#include "gateway/engine/file_transfer/listing_cache.hpp"
#include "gateway/engine/file_transfer/polled_file.hpp"

namespace waybill::engine {

// A delivered file that is no longer in the polled directory. Its upload may only have stalled.
struct RemovedFile {
  PolledItem item;
  Time removed_at;
  // Where it was moved, while that copy is checked for growth.
  std::string archive_path;
  Time archive_checked_at;
  bool has_stale_marker = false;
};

// The polling state of one file on the server.
struct TrackedFile {
  // The version that was processed last, and the digest of the last one that was accepted.
  PolledItem processed_item;
  bool has_unsaved_changes = false;
  // Whether the database has a row for it.
  bool is_stored = false;
  // The last file of this name, and this one once it has left the directory.
  std::optional<RemovedFile> predecessor;
  std::optional<RemovedFile> removed;
  // A delete may have succeeded unconfirmed, so the listed file may be a later one.
  bool may_be_replaced = false;
  // The server confirmed the delete, and kept the file.
  bool survives_removal = false;
  // Not persisted, since another configuration may accept the file.
  bool is_rejected = false;
  std::optional<Error> last_error;
  bool has_failed = false;

  // The version that was last observed, since when it has been unchanged, and when that was last confirmed.
  std::string file_version;
  FileAttributes attributes;
  Time unchanged_since;
  Time checked_at;
  // Of the last complete download.
  std::string downloaded_version;
  std::string downloaded_sha256;
  std::uint64_t downloaded_bytes = 0;
  bool is_incomplete = false;
  // An undelivered download that is the only copy if the server turns out to have deleted the file.
  std::optional<HashedDocument> retained_download;
  bool is_retained_fragment = false;
};

// The remote directory, as opened for one entry of `receive`. Shared by the threads of one poll cycle.
struct DirectorySession {
  DirectorySession(const PollTarget& poll_target, std::unique_ptr<RemoteDirectory> remote_directory)
      : target(poll_target),
        remote(std::move(remote_directory)),
        listing(*remote),
        archive_listing(*remote, target.receive_settings.file_transfer->move_to) {}

  const PollTarget& target;
  const std::unique_ptr<RemoteDirectory> remote;
  ListingCache listing;
  ListingCache archive_listing;
  std::once_flag archive_creation_flag;
};

// Delivers the file if it is new and complete, and deletes or moves it once it is delivered. An error that
// concerns only this file is stored in `tracked_file.last_error`; a returned error is a connection or
// internal error.
Status process_listed_file(const PollCycle& poll_cycle, DirectorySession& session, const ListedFile& file,
                           TrackedFile& tracked_file);

}  // namespace waybill::engine

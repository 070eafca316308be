#pragma once

#include "gateway/engine/file_transfer/file_processor.hpp"

// Downloads a polled file, and detects whether it changed on the server meanwhile.
namespace waybill::engine {

// How the file on the server compares with a version that was seen earlier.
enum class RemoteState { unchanged, changed, absent, unknown };

struct Download {
  HashedDocument hashed_document;
  // After a failed transfer, `hashed_document` contains the bytes that were received.
  CommandResult transfer;
  // Of the version that was read.
  FileAttributes attributes;
  // Just after the transfer. If the file is absent, `hashed_document` is the only copy.
  RemoteState state = RemoteState::unknown;

  std::uint64_t get_size() const { return hashed_document.document.content.size(); }
};

// `attributes` are from a stat just before, if there was one. Fails only if the content cannot be stored.
Result<Download> download_file(DirectorySession& session, const ListedFile& file,
                               const FileAttributes& attributes, BlobStore& store);
// Compares by a stat if `attributes` has a size, and otherwise by the listing.
RemoteState get_remote_state(DirectorySession& session, const ListedFile& file,
                             const FileAttributes& attributes);
// Whether `content` starts with the `prefix_bytes` bytes whose digest is `prefix_sha256`.
Result<bool> has_prefix(const Blob& content, std::uint64_t prefix_bytes, const std::string& prefix_sha256);

}  // namespace waybill::engine

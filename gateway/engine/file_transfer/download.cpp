#include "gateway/engine/file_transfer/download.hpp"

namespace waybill::engine {
namespace {

bool has_attribute_conflict(const FileAttributes& first, const FileAttributes& second) {
  return (first.size && second.size && first.size != second.size) ||
         (first.modified_at && second.modified_at && first.modified_at != second.modified_at);
}

RemoteState compare_listing_entry(DirectorySession& session, const ListedFile& file) {
  const auto entry = session.listing.find_file(file.name);
  if (!entry) return RemoteState::unknown;
  if (!*entry) return RemoteState::absent;
  return (*entry)->listing_line == file.listing_line ? RemoteState::unchanged : RemoteState::changed;
}

}  // namespace

RemoteState get_remote_state(DirectorySession& session, const ListedFile& file,
                             const FileAttributes& attributes) {
  const auto stat = session.remote->stat_file(file.name);
  if (!stat) return RemoteState::unknown;
  if (has_attribute_conflict(stat->attributes, attributes)) return RemoteState::changed;
  if (stat->attributes.size && attributes.size) return RemoteState::unchanged;
  // Without a modification time, a file that is wrongly considered absent would be delivered twice.
  if (stat->presence == Presence::absent && attributes.modified_at) return RemoteState::absent;
  return compare_listing_entry(session, file);
}

Result<Download> download_file(DirectorySession& session, const ListedFile& file,
                               const FileAttributes& attributes, BlobStore& store) {
  HashingBlobSink sink(store);
  auto transfer = session.remote->download(file, sink);
  if (!transfer.status && transfer.status.error().code != Code::ftp) WB_TRY(transfer.status);
  auto hashed_document = WB_TRY(sink.finish(file.name));
  Download download{std::move(hashed_document), std::move(transfer), attributes};
  if (!attributes.size) download.attributes.size = download.transfer.attributes.size;
  if (!attributes.modified_at) download.attributes.modified_at = download.transfer.attributes.modified_at;
  // A stat may miss a file that is listed but cannot be opened.
  download.state = download.transfer.status ? get_remote_state(session, file, download.attributes)
                                            : compare_listing_entry(session, file);
  return download;
}

Result<bool> has_prefix(const Blob& content, std::uint64_t prefix_bytes, const std::string& prefix_sha256) {
  if (content.size() < prefix_bytes) return false;
  return to_hex(WB_TRY(cms::compute_digest(Digest::sha256, *content.slice(0, prefix_bytes).open()))) ==
         prefix_sha256;
}

}  // namespace waybill::engine

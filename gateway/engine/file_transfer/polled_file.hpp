#pragma once

#include "gateway/engine/polling/poll_cycle.hpp"
#include "protocols/cms/digest.hpp"

// Converts a downloaded file to inbound messages.
namespace waybill::engine {

struct PolledFile {
  const PollTarget& target;
  // As it was downloaded.
  HashedDocument hashed_document;
  // Identifies this version of the file, and so is the key of its conversation.
  std::string key;
  // The detail of the "received" event.
  std::string description;
};

// Stores and hashes in one pass.
class HashingBlobSink final : public Sink {
 public:
  explicit HashingBlobSink(BlobStore& store) : writer_(store.create()) {}

  Status write(std::string_view bytes) override;
  Result<HashedDocument> finish(std::string_view name);

 private:
  std::unique_ptr<BlobWriter> writer_;
  cms::Hasher hasher_{Digest::sha256};
};

// `version` is the modification time, or a nonce.
std::string make_file_key(const PollTarget& target, const std::string& name, const std::string& version,
                          const std::string& sha256);
bool requires_pgp(const PollTarget& target);
// The file itself, or each of its OpenPGP messages that ends after `delivered_bytes`, decrypted and verified.
// Fails if any message does.
Result<std::vector<InboundMessage>> unpack_file(const PolledFile& file, BlobStore& store,
                                                std::uint64_t delivered_bytes = 0);
// Stores the file in a failed conversation, once for each key, and raises an ERROR. A resend reprocesses it,
// unless it `is_fragment` of an interrupted download.
Status reject_file(const PollCycle& poll_cycle, const PolledFile& file, const Error& error,
                   bool is_fragment = false);

}  // namespace waybill::engine

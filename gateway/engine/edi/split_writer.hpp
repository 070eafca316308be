#pragma once

#include "gateway/engine/edi/edi_context.hpp"
#include "protocols/cms/digest.hpp"

namespace waybill::engine {

// Creates the child conversations of an EDI file, up to about 1,000 per transaction, with their documents as
// ranges of one blob. Each transaction also advances the file's progress, so no child is duplicated or
// skipped. Not thread-safe.
class SplitWriter final : private Sink {
 public:
  SplitWriter(const EdiContext& edi_context, const Conversation& file)
      : edi_context_(edi_context), file_id_(file.id), committed_item_count_(file.edi->progress) {}

  // Advances to the file's next item. Returns false if an earlier attempt has already committed it.
  Result<bool> advance_item();
  // Stores the output of `write_content`.
  Result<StoredDocument> store_document(std::string content_type, std::string file_name,
                                        const std::function<Status(Sink&)>& write_content);
  // A document from store_document() must be the response of `child`, or its request if it has no response.
  void add_child(Conversation child, std::vector<BusinessKey> keys, Event event,
                 std::vector<std::string> references = {});
  // Commits the remaining children together with `final_transition`.
  Status finish(const std::function<void(Transition&)>& final_transition);

 private:
  struct Child {
    Conversation conversation;
    std::vector<BusinessKey> keys;
    Event event;
    std::vector<std::string> references;
  };

  Status write(std::string_view bytes) override;
  Status submit_chunk(const std::function<void(Transition&)>& final_transition);

  const EdiContext& edi_context_;
  const Id file_id_;
  std::int64_t committed_item_count_;
  std::int64_t visited_item_count_ = 0;
  std::vector<Child> children_;
  std::size_t key_count_ = 0;
  std::unique_ptr<BlobWriter> blob_writer_;
  std::uint64_t blob_size_ = 0;
  std::optional<cms::Hasher> hasher_;
  PendingCommits pending_commits_{edi_context_.context};
};

}  // namespace waybill::engine

#include "gateway/engine/edi/split_writer.hpp"

#include <fmt/core.h>

namespace waybill::engine {
namespace {

// A transaction of this size takes tens of milliseconds, during which other commits wait.
constexpr std::size_t max_children_per_commit = 1000;
constexpr std::size_t max_keys_per_commit = 20'000;

}  // namespace

Result<bool> SplitWriter::advance_item() {
  if (children_.size() >= max_children_per_commit || key_count_ >= max_keys_per_commit)
    WB_TRY(submit_chunk({}));
  return ++visited_item_count_ > committed_item_count_;
}

Status SplitWriter::write(std::string_view bytes) {
  blob_size_ += bytes.size();
  WB_TRY(hasher_->write(bytes));
  return blob_writer_->write(bytes);
}

Result<StoredDocument> SplitWriter::store_document(std::string content_type, std::string file_name,
                                                   const std::function<Status(Sink&)>& write_content) {
  if (!blob_writer_) blob_writer_ = edi_context_.context.blob_store.create();
  const auto offset = blob_size_;
  hasher_.emplace(Digest::sha256);
  WB_TRY(write_content(*this));
  // The blob has no id until it is finished.
  return StoredDocument{{Id(), offset, blob_size_ - offset},
                        std::move(content_type),
                        std::move(file_name),
                        to_hex(hasher_->finish())};
}

void SplitWriter::add_child(Conversation child, std::vector<BusinessKey> keys, Event event,
                            std::vector<std::string> references) {
  key_count_ += keys.size();
  children_.push_back({std::move(child), std::move(keys), std::move(event), std::move(references)});
}

Status SplitWriter::finish(const std::function<void(Transition&)>& final_transition) {
  WB_TRY(submit_chunk(final_transition));
  WB_TRY(pending_commits_.wait_all());
  return {};
}

Status SplitWriter::submit_chunk(const std::function<void(Transition&)>& final_transition) {
  std::vector<Blob> blobs;
  if (blob_writer_) blobs.push_back(WB_TRY(std::exchange(blob_writer_, nullptr)->finish()));
  blob_size_ = key_count_ = 0;
  for (auto& [child, keys, event, references] : children_) {
    auto& content = (child.response ? child.response : child.request)->document.content;
    if (content.id == Id()) content.id = blobs.front().get_ref().id;
  }
  const auto children = std::make_shared<const std::vector<Child>>(std::exchange(children_, {}));
  const auto apply_transition = [children, final_transition, expected_progress = committed_item_count_,
                                 new_progress = visited_item_count_](Transition& transition) {
    auto& file = transition.conversation;
    if (file.has_ended() || file.edi->progress != expected_progress)
      return transition.reject({Code::conflict, "another attempt is splitting the file", true});
    file.edi->progress = new_progress;
    if (!final_transition)
      transition.record_event("split", fmt::format("{} sets and envelopes so far", new_progress));
    for (const auto& child : *children) {
      transition.effects.child_conversations.push_back(
          make_child_conversation(transition, child.conversation, [&](Transition& child_transition) {
            add_business_keys(child_transition, child.keys);
            child_transition.effects.references = child.references;
            if (!child_transition.conversation.response)
              return state_machine::handle_inbound_request(
                  child_transition, {child_transition.conversation.request->document}, {child.event});
            child_transition.record_events({child.event});
            child_transition.enqueue_job(JobKind::send);
          }));
    }
    if (final_transition) final_transition(transition);
  };
  committed_item_count_ = visited_item_count_;
  // The next chunk is prepared while this one commits.
  for (const auto& blob : blobs) WB_TRY(blob.get_storage().sync());
  WB_TRY(pending_commits_.wait_all());
  pending_commits_.submit(file_id_, apply_transition, std::move(blobs));
  return {};
}

}  // namespace waybill::engine

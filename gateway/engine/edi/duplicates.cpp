#include "gateway/engine/edi/duplicates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "protocols/cms/digest.hpp"

namespace waybill::engine {
namespace {

// The digest ignores line breaks.
Result<std::string> compute_content_digest(const Blob& content) {
  cms::Hasher hasher(Digest::sha256);
  const auto source = content.open();
  while (true) {
    const auto chunk = WB_TRY(source->next());
    if (chunk.empty()) return to_hex(hasher.finish());
    WB_TRY(hasher.write(edi::remove_line_breaks(chunk)));
  }
}

Result<std::string> compute_set_key(const edi::TransactionSetRef& set_ref) {
  const auto digest =
      WB_TRY(compute_content_digest(set_ref.file.slice(set_ref.set.offset, set_ref.set.size)));
  return digest + std::string(edi::normalize_control_number(set_ref.group.control_number));
}

// It failed before all of its sets were handled.
bool was_interrupted(const Conversation& file) {
  return file.has_ended() && file.state != State::completed && file.outcome->code != Code::edi_envelope;
}

enum class SplitMode {
  initial,
  // The resend of a failed file, which delivers only what has not been delivered.
  reprocess,
  // The resend of a completed file, which is meant to deliver everything again.
  redeliver
};

Result<SplitMode> get_split_mode(ConversationStore& conversation_store, const Conversation& file) {
  if (!file.original_id) return SplitMode::initial;
  const auto originals = WB_TRY(conversation_store.find_all({*file.original_id}));
  // A file that its transport rejected was never split.
  if (originals.empty() || !originals.front().edi) return SplitMode::initial;
  return originals.front().state == State::completed ? SplitMode::redeliver : SplitMode::reprocess;
}

class DuplicateDetector {
 public:
  DuplicateDetector(const EdiContext& edi_context, Id file, const Blob& content, SplitMode mode)
      : edi_context_(edi_context), file_id_(file), content_(content), mode_(mode) {}

  Result<PriorDeliveries> claim_all(edi::EnvelopeTree& envelope_tree) {
    std::vector<InterchangeClaim> claims;
    for (int position = 0; const auto& interchange : envelope_tree.interchanges) {
      ++position;
      // An entirely rejected interchange claims nothing, so that it can be corrected and sent again.
      const auto sets = list_transaction_sets(edi_context_.syntax, content_, interchange);
      if (!interchange.errors.empty() ||
          (interchange.ungrouped_segments.empty() && std::ranges::none_of(sets, is_valid_set)))
        continue;
      const auto digest =
          WB_TRY(compute_content_digest(content_.slice(interchange.offset, interchange.size)));
      claims.push_back({make_reference(interchange, is_keyed_by_content(interchange) ? digest : ""), file_id_,
                        position, digest});
    }
    std::map<std::string, InterchangeClaim> existing_claims;
    for (const auto& claim : WB_TRY(edi_context_.context.edi_store.claim_interchanges(claims)))
      existing_claims.emplace(claim.reference, claim);
    for (const auto& claim : claims) {
      auto& interchange = envelope_tree.interchanges.at(static_cast<std::size_t>(claim.position - 1));
      const auto other_claim = WB_TRY(find_claim_under_other_key(interchange, claim));
      WB_TRY(resolve_claim(interchange, claim, other_claim.value_or(existing_claims.at(claim.reference))));
    }
    return std::move(prior_deliveries_);
  }

 private:
  // Many applications number acknowledgments separately from documents, or echo our control numbers.
  bool is_keyed_by_content(const edi::Interchange& interchange) const {
    return edi_context_.settings.duplicate_check == DuplicateCheckMode::content ||
           edi_context_.syntax.contains_only_acks(interchange);
  }

  std::string make_reference(const edi::Interchange& interchange, std::string_view suffix) const {
    return fmt::format("{}{}{} {}", edi_context_.get_key_prefix(), interchange.is_test ? "test " : "",
                       format_interchange_name(interchange.control_number), suffix);
  }

  // The agreement's `duplicates` setting may have changed since the file was first received.
  Result<std::optional<InterchangeClaim>> find_claim_under_other_key(const edi::Interchange& interchange,
                                                                     const InterchangeClaim& claim) const {
    if (mode_ != SplitMode::reprocess || edi_context_.syntax.contains_only_acks(interchange))
      return std::nullopt;
    const auto reference = make_reference(interchange, is_keyed_by_content(interchange) ? "" : claim.sha256);
    const auto found = WB_TRY(edi_context_.context.edi_store.find_claims({reference}));
    if (found.empty() || found.front().file == file_id_) return std::nullopt;
    return found.front();
  }

  // Claims are never changed. A file takes over from another with a claim whose reference names that one.
  Status resolve_claim(edi::Interchange& interchange, InterchangeClaim claim,
                       InterchangeClaim existing_claim) {
    std::set<std::string> delivered_keys;
    while (existing_claim.file != file_id_ || existing_claim.position != claim.position) {
      const bool is_same_content = existing_claim.sha256 == claim.sha256;
      if (!is_same_content && mode_ == SplitMode::initial) {
        interchange.errors.push_back(
            {.error_code = edi::SyntaxErrorCode::duplicate,
             .tag = std::string(edi_context_.syntax.traits.interchange.open),
             .message =
                 fmt::format("{} came before, in conversation {}, with other content",
                             format_interchange_name(interchange.control_number), existing_claim.file.text()),
             .offset = interchange.offset});
        return {};
      }
      auto& prior = prior_deliveries_[&interchange];
      if (is_same_content || prior.file_id == Id())
        prior.file_id = is_same_content ? existing_claim.file : file_id_;
      if (mode_ == SplitMode::redeliver) return {};
      const bool is_finished = WB_TRY(collect_delivered(existing_claim, is_same_content, delivered_keys));
      prior.is_complete = is_same_content && is_finished;
      if (prior.is_complete) return {};
      claim.reference = make_reference(
          interchange, is_same_content
                           ? fmt::format("after {} {}", existing_claim.file.text(), existing_claim.position)
                           : claim.sha256);
      existing_claim = WB_TRY(edi_context_.context.edi_store.claim_interchanges({claim})).at(0);
    }
    if (delivered_keys.empty()) return {};
    for (const auto& set_ref : list_transaction_sets(edi_context_.syntax, content_, interchange)) {
      if (delivered_keys.contains(WB_TRY(compute_set_key(set_ref))))
        prior_deliveries_[&interchange].delivered_sets.insert(&set_ref.set);
    }
    return {};
  }

  // Adds the keys of the sets that the claim's file delivered, where they are needed. Returns whether that
  // file handled the whole interchange, or is going to.
  Result<bool> collect_delivered(const InterchangeClaim& claim, bool is_same_content,
                                 std::set<std::string>& keys) {
    if (!earlier_file_ || earlier_file_->file.id != claim.file) {
      auto found = WB_TRY(edi_context_.context.conversation_store.find_all({claim.file}));
      // Retention has removed it, which it does only to a file that has ended.
      if (found.empty()) return true;
      earlier_file_ = EarlierFile{std::move(found.front())};
    }
    auto& [file, content, envelope_tree] = *earlier_file_;
    const bool is_interrupted = was_interrupted(file);
    if (is_same_content && !is_interrupted) return true;
    auto remaining_count = is_interrupted ? file.edi->progress : std::numeric_limits<std::int64_t>::max();
    if (remaining_count == 0) return false;
    if (envelope_tree.interchanges.empty()) {
      content = WB_TRY(edi_context_.context.conversation_store.load_blob(file.request->document.content));
      envelope_tree = WB_TRY(edi::parse_envelopes(*content.open(), edi_context_.syntax));
    }
    // Progress counts each set, and then their interchange.
    for (int position = 0; const auto& interchange : envelope_tree.interchanges) {
      const auto sets = list_transaction_sets(edi_context_.syntax, content, interchange);
      if (++position < claim.position) {
        remaining_count -= std::ssize(sets) + 1;
        continue;
      }
      for (const auto& set_ref : sets) {
        if (remaining_count-- > 0 && is_valid_set(set_ref)) keys.insert(WB_TRY(compute_set_key(set_ref)));
      }
      break;
    }
    return remaining_count > 0;
  }

  struct EarlierFile {
    Conversation file;
    // Loaded on demand.
    Blob content;
    edi::EnvelopeTree envelope_tree;
  };

  const EdiContext& edi_context_;
  const Id file_id_;
  const Blob& content_;
  const SplitMode mode_;
  std::optional<EarlierFile> earlier_file_;
  PriorDeliveries prior_deliveries_;
};

}  // namespace

Result<PriorDeliveries> claim_interchanges(const EdiContext& edi_context, const Conversation& file,
                                           const Blob& content, edi::EnvelopeTree& envelope_tree) {
  const auto mode = WB_TRY(get_split_mode(edi_context.context.conversation_store, file));
  return DuplicateDetector(edi_context, file.id, content, mode).claim_all(envelope_tree);
}

}  // namespace waybill::engine

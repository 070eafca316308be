#include "gateway/engine/audit/auditor.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "protocols/cms/digest.hpp"
#include "protocols/smime/signed_content.hpp"

namespace waybill::engine {
namespace {

using namespace std::chrono_literals;

// These bound one API response.
constexpr Duration max_page_duration = 2s;
constexpr std::size_t max_page_violations = 1000;

Result<bool> has_digest(const Stream& bytes, Digest digest, std::string_view hex) {
  return to_hex(WB_TRY(cms::compute_digest(digest, *bytes.open()))) == hex;
}

Result<bool> is_document_intact(const Leg& leg, ConversationStore& conversation_store) {
  const auto content = WB_TRY(conversation_store.load_blob(leg.document.content));
  return has_digest(content.to_stream(), Digest::sha256, leg.document.sha256);
}

Result<bool> is_message_intact(const Leg& leg, bool is_outbound, ConversationStore& conversation_store) {
  const auto content = WB_TRY(conversation_store.load_blob(*leg.packaged_content));
  auto mic_input = content.to_stream();
  if (is_outbound) {
    const auto framing = WB_TRY(conversation_store.load_blob(*leg.signature_or_framing));
    mic_input = WB_TRY(smime::extract_signed_content({{}, content, framing})).mic_content;
  }
  const auto mic = smime::Mic::parse(leg.mic).value();
  return has_digest(mic_input, mic.digest, to_hex(mic.bytes));
}

// Compares payload files with the digests in the conversation's record, which has already been verified.
Status check_files(CheckedConversation& checked, ConversationStore& conversation_store, AuditTrail& trail) {
  const auto verify_file = [&](Id file, const std::function<Result<bool>()>& is_intact) -> Status {
    if (!checked.file_blobs.contains(file)) return {};
    const auto intact = is_intact();
    if (intact.value_or(false)) return {};
    if (!intact && intact.error().retry) return std::unexpected(intact.error());
    // Retention may have deleted the file concurrently.
    if (!WB_TRY(trail.list_retained_blobs(checked.id)).contains(file)) return {};
    checked.file_blobs.erase(file);
    checked.problems.push_back(
        fmt::format("the payload {} {}", file.text(),
                    intact ? "was changed" : "cannot be read: " + intact.error().message));
    return {};
  };
  const auto& conversation = *checked.conversation;
  for (const auto* leg : {&conversation.request, &conversation.response}) {
    if (!*leg) continue;
    const auto& document = (*leg)->document;
    if (!document.sha256.empty())
      WB_TRY(verify_file(document.content.id, [&] { return is_document_intact(**leg, conversation_store); }));
    const auto& packaged_content = (*leg)->packaged_content;
    if (packaged_content && packaged_content != document.content && smime::Mic::parse((*leg)->mic))
      WB_TRY(verify_file(packaged_content->id, [&] {
        return is_message_intact(**leg, leg == &conversation.get_outbound_leg(), conversation_store);
      }));
  }
  return {};
}

// Returns whether more rows of this kind may follow.
bool accumulate_checked_rows(CheckedRows checked, std::int64_t& count,
                             std::vector<IntegrityViolation>& violations) {
  count += checked.row_count;
  std::ranges::move(checked.violations, std::back_inserter(violations));
  return checked.row_count > 0;
}

}  // namespace

// DeadlineSweeper logs database outages.
Duration Auditor::write_checkpoint() {
  const auto newest_checkpoint = trail_.write_checkpoint();
  if (!newest_checkpoint && !newest_checkpoint.error().retry)
    spdlog::error("cannot seal the audit: {}", newest_checkpoint.error().message);
  if (!newest_checkpoint) return newest_checkpoint.error().retry ? Duration(1s) : 1min;
  last_checkpoint_at_ = get_wall_time();
  if (newest_checkpoint->number != last_logged_number_ && now() >= next_log_at_) {
    spdlog::info("checkpoint={} the audit is sealed", newest_checkpoint->to_string());
    last_logged_number_ = newest_checkpoint->number;
    next_log_at_ = now() + 1min;
  }
  return 1s;
}

std::optional<Time> Auditor::get_last_checkpoint_time() const {
  const Time checkpoint_time = last_checkpoint_at_;
  return checkpoint_time == Time() ? std::nullopt : std::optional(checkpoint_time);
}

Result<VerificationPage> Auditor::verify(std::string_view cursor,
                                         std::string_view expected_checkpoint) const {
  const Time deadline = now() + max_page_duration;
  VerificationPage page{.next_cursor = std::string(cursor)};
  if (cursor.empty()) {
    page.newest_checkpoint = WB_TRY(trail_.write_checkpoint());
    if (!expected_checkpoint.empty()) WB_TRY(check_expected_checkpoint(expected_checkpoint, page));
    page.next_cursor = "checkpoint:0";
  }
  do {
    const auto cursor_parts = split(page.next_cursor, ':');
    const auto number = parse_integer(cursor_parts.back());
    if (number && cursor_parts.front() == "checkpoint") {
      const auto checked = WB_TRY(trail_.check_checkpoints(*number));
      const bool has_more = accumulate_checked_rows(checked, page.checkpoint_count, page.violations);
      page.next_cursor = has_more ? fmt::format("checkpoint:{}", checked.last_number)
                                  : fmt::format("admin-event:{}", INT64_MIN);
    } else if (number && cursor_parts.front() == "admin-event") {
      const auto checked = WB_TRY(trail_.check_admin_events(*number));
      const bool has_more = accumulate_checked_rows(checked, page.admin_event_count, page.violations);
      page.next_cursor = has_more ? fmt::format("admin-event:{}", checked.last_number) : Id().text();
    } else if (const auto conversation = Id::parse(page.next_cursor)) {
      WB_TRY(check_conversation_batch(*conversation, deadline, page));
    } else {
      return fail(Code::bad_request, "after is the value of next in the answer before, not " + quote(cursor));
    }
  } while (!page.next_cursor.empty() && now() < deadline && page.violations.size() < max_page_violations);
  return page;
}

Status Auditor::check_expected_checkpoint(std::string_view expected_checkpoint,
                                          VerificationPage& page) const {
  const auto parts = split(expected_checkpoint, '@');
  const auto number = parse_integer(parts.front());
  const auto checkpoint_time = parse_time(parts.back());
  if (!number || !checkpoint_time)
    return fail(Code::bad_request, "a checkpoint is written like 812@2027-06-01T12:00:00.000Z, not " +
                                       quote(expected_checkpoint));
  const auto found = WB_TRY(trail_.find_checkpoint(*number));
  // If an older checkpoint is absent, either retention deleted it or verifying its successor detects the gap.
  if (found ? found->to_string() != Checkpoint{*number, *checkpoint_time}.to_string()
            : *number > page.newest_checkpoint->number) {
    page.violations.push_back(
        {"checkpoint", std::to_string(*number), "it was removed, with all that came after it at the time"});
  }
  return {};
}

Status Auditor::check_conversation_batch(Id after_id, Time deadline, VerificationPage& page) const {
  page.next_cursor.clear();
  for (auto& checked : WB_TRY(trail_.check_conversations(after_id))) {
    const bool has_files = !checked.file_blobs.empty();
    if (has_files) WB_TRY(check_files(checked, context_.conversation_store, trail_));
    for (auto& problem : checked.problems)
      page.violations.push_back({"conversation", checked.id.text(), std::move(problem)});
    ++page.conversation_count;
    page.next_cursor = checked.id.text();
    if (has_files && now() >= deadline) break;
  }
  return {};
}

}  // namespace waybill::engine

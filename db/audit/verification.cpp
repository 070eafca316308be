#include <fmt/core.h>

#include "db/audit/audit_writer.hpp"
#include "db/audit/internal.hpp"
#include "db/conversations/conversation_rows.hpp"

namespace waybill::db {
namespace {

// Each page is verified in one short transaction.
constexpr int checkpoint_page_size = 20;
constexpr int conversation_page_size = 200;

// "event 3 was removed", "events 3 to 5 were removed"
std::string format_removed_range(std::string_view item_name, std::int64_t first, std::int64_t last) {
  if (first == last) return fmt::format("{} {} was removed", item_name, first);
  return fmt::format("{}s {} to {} were removed", item_name, first, last);
}

void find_missing_heads(Session& session, const CheckpointRow& checkpoint,
                        std::vector<IntegrityViolation>& violations) {
  auto heads = ChainHead::parse_all(checkpoint.heads);
  find_missing_admin_events(session, checkpoint.number, heads, violations);
  std::erase_if(heads, [](const ChainHead& head) { return head.get_admin_event_number().has_value(); });
  const auto missing_rows = session.execute(
      R"(
      SELECT * FROM (
        SELECT h.id, h.position, (SELECT true FROM conversations WHERE id = h.id) AS there,
               (SELECT link = h.link FROM events WHERE (conversation, position) = (h.id, h.position)) AS same
        FROM (SELECT unnest($1::uuid[]), unnest($2::int[]), unnest($3::bytea[])) h (id, position, link)
        OFFSET 0) looked
      WHERE (there AND same) IS NOT TRUE)",
      ArrayParameter(heads, &ChainHead::conversation), ArrayParameter(heads, &ChainHead::position),
      ArrayParameter(heads, [](const ChainHead& head) { return to_bytes(head.event_mac); }));
  for (auto row : missing_rows) {
    const auto id = row.read_string();
    const auto position = row.read_int64();
    const auto problem =
        row.read_bool() ? fmt::format("event {} was removed or replaced", position) : "it was removed";
    violations.push_back(
        {"conversation", id, fmt::format("{}, after checkpoint {} sealed it", problem, checkpoint.number)});
  }
}

struct VerifiedRow {
  CheckedConversation result;
  RowIntegrity integrity;
  // The row's contents are trusted only if this is true.
  bool is_row_intact = false;
  int last_position = 0;
  Mac last_event_mac{};
};

using VerificationRows = std::map<Id, VerifiedRow>;

void verify_events(Session& session, AuditMacCalculator& mac_calculator, VerificationRows& page) {
  for (auto row : session.execute(R"(
      SELECT conversation, position, kind, detail, at, link FROM events
      WHERE conversation = ANY($1::uuid[]) ORDER BY conversation, position)",
                                  ArrayParameter(std::views::keys(page)))) {
    const auto id = row.read_id();
    auto& verified_row = page.at(id);
    const int position = row.read_int();
    const Event event{row.read_string(), row.read_string(),
                      parse_time(row.read_string_view()).value_or(Time())};
    const auto event_mac = read_mac(row);
    auto& problems = verified_row.result.problems;
    if (position > verified_row.last_position + 1) {
      problems.push_back(format_removed_range("event", verified_row.last_position + 1, position - 1));
    } else if (event_mac !=
               mac_calculator.compute_event_mac(verified_row.last_event_mac, id, position, event)) {
      problems.push_back(fmt::format("event {} was changed, or is not the gateway's", position));
    } else if (event.kind == tampered_event) {
      problems.push_back(fmt::format("its record was changed before event {}", position));
    }
    verified_row.last_position = position;
    verified_row.last_event_mac = event_mac;
  }
}

void verify_chain_end(VerifiedRow& verified_row) {
  const int event_count = verified_row.result.conversation->event_count;
  auto& problems = verified_row.result.problems;
  if (verified_row.last_position < event_count) {
    problems.push_back(format_removed_range("event", verified_row.last_position + 1, event_count));
  } else if (verified_row.last_event_mac != verified_row.integrity.last_event_mac && problems.empty()) {
    problems.emplace_back("its record does not belong to its last event: one of them is an earlier one");
  }
}

void verify_blobs(Session& session, AuditMacCalculator& mac_calculator, VerificationRows& page) {
  struct BlobStatus {
    bool is_intact = false;
    bool is_file = false;
  };
  std::set<Id> ids;
  for (const auto& verified_row : std::views::values(page))
    ids.insert(verified_row.integrity.blobs.begin(), verified_row.integrity.blobs.end());
  std::map<Id, BlobStatus> blob_statuses;
  for (auto row : session.execute("SELECT id, sha256(data), mark FROM blobs WHERE id = ANY($1::uuid[])",
                                  ArrayParameter(ids))) {
    const auto id = row.read_id();
    const auto digest = read_bytes_or_empty(row);
    blob_statuses[id] = {read_mac(row) == mac_calculator.compute_blob_mac(id, digest), digest.empty()};
  }
  for (auto& verified_row : std::views::values(page)) {
    for (const auto blob : verified_row.integrity.blobs) {
      const auto found = blob_statuses.find(blob);
      if (found == blob_statuses.end() || !found->second.is_intact) {
        verified_row.result.problems.push_back(fmt::format(
            "the payload {} was {}", blob.text(), found == blob_statuses.end() ? "removed" : "changed"));
      } else if (found->second.is_file) {
        verified_row.result.file_blobs.insert(blob);
      }
    }
  }
}

}  // namespace

CheckedRows verify_checkpoint_page(Session& session, AuditMacCalculator& mac_calculator, std::int64_t after) {
  static const auto sql = std::string("SELECT") + CheckpointRow::columns +
                          "FROM checkpoints WHERE number > $1::bigint ORDER BY number LIMIT $2::int";
  // Retention may have removed the last checkpoint of the previous page.
  auto previous_number =
      session.execute("SELECT coalesce(max(number), 0) FROM checkpoints WHERE number <= $1::bigint", after)
          .front()
          .read_int64();
  CheckedRows result;
  for (const auto& checkpoint : session.execute(sql, after, checkpoint_page_size).map(CheckpointRow::read)) {
    if (mac_calculator.compute_checkpoint_mac(checkpoint) != checkpoint.mac) {
      result.violations.push_back({"checkpoint", std::to_string(checkpoint.number), "it was changed"});
    } else {
      if (checkpoint.previous_number > previous_number) {
        result.violations.push_back({"checkpoint", std::to_string(checkpoint.previous_number),
                                     fmt::format("it was removed, as was any other between {} and {}",
                                                 previous_number, checkpoint.number)});
      }
      find_missing_heads(session, checkpoint, result.violations);
    }
    previous_number = result.last_number = checkpoint.number;
    ++result.row_count;
  }
  return result;
}

std::vector<CheckedConversation> verify_conversation_page(Session& session,
                                                          AuditMacCalculator& mac_calculator, Id after) {
  static const auto sql = "SELECT c.proof," + conversation_columns +
                          "FROM conversations c WHERE id > $1::uuid ORDER BY id LIMIT $2::int";
  VerificationRows page;
  for (auto row : session.execute(sql, after, conversation_page_size)) {
    VerifiedRow verified_row{.integrity = RowIntegrity::read(row)};
    verified_row.result.id = Row(row).read_id();
    verified_row.is_row_intact =
        mac_calculator.compute_row_mac(serialize_row_for_mac(row), verified_row.integrity) ==
        verified_row.integrity.mac;
    if (verified_row.is_row_intact) {
      verified_row.result.conversation = read_conversation(row);
    } else {
      verified_row.result.problems.emplace_back("its record was changed, or is not the gateway's");
      verified_row.integrity.blobs.clear();
    }
    page.emplace(verified_row.result.id, std::move(verified_row));
  }
  verify_events(session, mac_calculator, page);
  for (auto& verified_row : std::views::values(page)) {
    if (verified_row.is_row_intact) verify_chain_end(verified_row);
  }
  verify_blobs(session, mac_calculator, page);
  std::vector<CheckedConversation> result;
  for (auto& verified_row : std::views::values(page)) result.push_back(std::move(verified_row.result));
  return result;
}

}  // namespace waybill::db

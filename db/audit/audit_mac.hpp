#pragma once

#include "db/sql/session.hpp"
#include "gateway/interfaces/accounts.hpp"
#include "gateway/model/conversation.hpp"

struct evp_mac_ctx_st;

// The MACs (HMAC-SHA256, truncated to 16 bytes) that make the audit tamper-evident. They are stored
// permanently, so the input of each must never change.
namespace waybill::db {

using Mac = std::array<char, 16>;

inline Bytes to_bytes(const Mac& mac) { return {{mac.data(), mac.size()}}; }
// A value of any other length reads as an all-zero MAC, which fails verification.
Mac read_mac(Row& row);
std::string read_bytes_or_empty(Row& row);

// The column conversations.proof.
struct RowIntegrity {
  Mac last_event_mac{};
  Mac mac{};
  std::vector<Id> blobs;

  static RowIntegrity read(Row& row);
  std::string serialize() const;
};

// The position and MAC of a conversation's latest event at the time of a commit.
struct ChainHead {
  Id conversation;
  int position = 0;
  Mac event_mac{};

  // An admin event is encoded with its number in the last 8 bytes of the id, and position 0.
  static ChainHead from_admin_event(std::int64_t number, const Mac& mac);
  std::optional<std::int64_t> get_admin_event_number() const;

  static std::vector<ChainHead> parse_all(std::string_view bytes);
  void append_to(std::string& bytes) const;
};

struct CheckpointRow {
  std::int64_t number = 0;
  std::int64_t previous_number = 0;
  Time created_at;
  std::string heads;
  Mac mac{};

  static constexpr const char* columns = " number, follows, at, heads, mark ";
  static CheckpointRow read(Row& row);
};

// The MAC input for a conversation row. It can be computed from the raw columns, without parsing `detail`.
std::string serialize_row_for_mac(const Conversation& conversation, std::string_view detail);
// `row` must be positioned at conversation_columns.
std::string serialize_row_for_mac(Row row);

std::string compute_raw_sha256(std::string_view bytes);

// Computes the audit MACs under one key. Not thread-safe.
class AuditMacCalculator {
 public:
  explicit AuditMacCalculator(std::string key);

  Mac compute_key_mac();
  Mac compute_event_mac(const Mac& previous_mac, Id conversation, int position, const Event& event);
  Mac compute_row_mac(std::string_view serialized_row, const RowIntegrity& integrity);
  // `digest` is empty for a file.
  Mac compute_blob_mac(Id id, std::string_view digest);
  Mac compute_admin_event_mac(const AdminEvent& event);
  Mac compute_checkpoint_mac(const CheckpointRow& checkpoint);

 private:
  template <typename... Values>
  Mac compute_mac(std::string_view purpose, const Values&... values);

  std::string key_;
  std::shared_ptr<evp_mac_ctx_st> context_;
  std::string input_buffer_;
};

}  // namespace waybill::db

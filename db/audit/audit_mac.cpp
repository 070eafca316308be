#include "db/audit/audit_mac.hpp"

#include <endian.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>

#include <bit>
#include <cstring>

namespace waybill::db {
namespace {

constexpr std::size_t serialized_head_bytes = sizeof(Id) + sizeof(std::uint32_t) + sizeof(Mac);

// Appends each value in PostgreSQL's binary format, followed by its length, so that field boundaries are
// unambiguous.
template <typename... Values>
void append_values(std::string& out, const Values&... values) {
  const auto append = [&](const auto& value) {
    const auto start = out.size();
    encode(out, value);
    encode(out, static_cast<std::int64_t>(out.size() - start));
  };
  (append(values), ...);
}

template <typename T>
T consume_raw(std::string_view& bytes) {
  T value{};
  if (bytes.size() < sizeof value) return bytes = {}, value;
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

// Returns a sentinel for values such as 'infinity', which the gateway never writes.
Time read_time_or_sentinel(Row& row) {
  return parse_time(row.read_string_view()).value_or(Time(Time::duration(1)));
}

const unsigned char* as_unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.begin());
}

}  // namespace

std::string read_bytes_or_empty(Row& row) { return row.skip_null() ? "" : row.read_bytes(); }

Mac read_mac(Row& row) {
  const auto stored = read_bytes_or_empty(row);
  std::string_view bytes = stored;
  return stored.size() == sizeof(Mac) ? consume_raw<Mac>(bytes) : Mac();
}

RowIntegrity RowIntegrity::read(Row& row) {
  const auto stored = read_bytes_or_empty(row);
  std::string_view remaining = stored;
  RowIntegrity integrity{consume_raw<Mac>(remaining), consume_raw<Mac>(remaining)};
  while (!remaining.empty()) integrity.blobs.push_back(consume_raw<Id>(remaining));
  return integrity;
}

std::string RowIntegrity::serialize() const {
  std::string out;
  encode(out, to_bytes(last_event_mac));
  encode(out, to_bytes(mac));
  for (const auto& blob : blobs) encode(out, blob);
  return out;
}

ChainHead ChainHead::from_admin_event(std::int64_t number, const Mac& mac) {
  std::string bytes(sizeof(Id) - sizeof number, '\0');
  encode(bytes, number);
  std::string_view remaining = bytes;
  return {consume_raw<Id>(remaining), 0, mac};
}

std::optional<std::int64_t> ChainHead::get_admin_event_number() const {
  if (position != 0) return std::nullopt;
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(conversation);
  return be64toh(halves.back());
}

std::vector<ChainHead> ChainHead::parse_all(std::string_view bytes) {
  std::vector<ChainHead> heads;
  while (bytes.size() >= serialized_head_bytes) {
    heads.push_back({consume_raw<Id>(bytes), static_cast<int>(be32toh(consume_raw<std::uint32_t>(bytes))),
                     consume_raw<Mac>(bytes)});
  }
  return heads;
}

void ChainHead::append_to(std::string& bytes) const {
  encode(bytes, conversation);
  encode(bytes, position);
  encode(bytes, to_bytes(event_mac));
}

CheckpointRow CheckpointRow::read(Row& row) {
  return {row.read_int64(), row.read_int64(), read_time_or_sentinel(row), read_bytes_or_empty(row),
          read_mac(row)};
}

std::string serialize_row_for_mac(const Conversation& conversation, std::string_view detail) {
  const auto& c = conversation;
  std::string serialized_row;
  append_values(serialized_row, c.id, c.key, to_string(c.role), to_string(c.state), c.standard, c.host,
                c.partner, c.operation, c.transaction_id, c.created_at, c.updated_at,
                c.deadline.value_or(Time()), Bytes{detail});
  return serialized_row;
}

std::string serialize_row_for_mac(Row row) {
  constexpr int text_column_count = 8;
  std::string serialized_row;
  append_values(serialized_row, row.read_id());
  for (int column = 0; column < text_column_count; ++column)
    append_values(serialized_row, Bytes{row.read_string_view()});
  append_values(serialized_row, read_time_or_sentinel(row));
  append_values(serialized_row, read_time_or_sentinel(row));
  append_values(serialized_row, row.skip_null() ? Time() : read_time_or_sentinel(row));
  append_values(serialized_row, Bytes{row.read_string_view()});
  return serialized_row;
}

std::string compute_raw_sha256(std::string_view bytes) {
  static const auto* const algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  std::array<unsigned char, 32> digest{};
  if (EVP_Digest(bytes.begin(), bytes.size(), digest.data(), nullptr, algorithm, nullptr) != 1)
    throw std::bad_alloc();
  return {digest.begin(), digest.end()};
}

AuditMacCalculator::AuditMacCalculator(std::string key) : key_(std::move(key)) {
  static auto* const hmac = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
  context_.reset(EVP_MAC_CTX_new(hmac), EVP_MAC_CTX_free);
  std::string digest = "SHA256";
  const std::array parameters{OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
                              OSSL_PARAM_construct_end()};
  if (!context_ || EVP_MAC_CTX_set_params(context_.get(), parameters.data()) != 1) throw std::bad_alloc();
}

template <typename... Values>
Mac AuditMacCalculator::compute_mac(std::string_view purpose, const Values&... values) {
  input_buffer_.clear();
  append_values(input_buffer_, Bytes{purpose}, values...);
  std::array<unsigned char, 32> full_mac{};
  std::size_t size = 0;
  if (EVP_MAC_init(context_.get(), as_unsigned_bytes(key_), key_.size(), nullptr) != 1 ||
      EVP_MAC_update(context_.get(), as_unsigned_bytes(input_buffer_), input_buffer_.size()) != 1 ||
      EVP_MAC_final(context_.get(), full_mac.data(), &size, full_mac.size()) != 1) {
    throw std::bad_alloc();
  }
  Mac truncated_mac{};
  std::memcpy(truncated_mac.data(), full_mac.data(), truncated_mac.size());
  return truncated_mac;
}

Mac AuditMacCalculator::compute_key_mac() { return compute_mac("key"); }

Mac AuditMacCalculator::compute_event_mac(const Mac& previous_mac, Id conversation, int position,
                                          const Event& event) {
  return compute_mac("event", to_bytes(previous_mac), conversation, position, event.timestamp,
                     Bytes{event.kind}, Bytes{event.detail});
}

Mac AuditMacCalculator::compute_row_mac(std::string_view serialized_row, const RowIntegrity& integrity) {
  return compute_mac("conversation", Bytes{serialized_row},
                     Bytes{RowIntegrity{integrity.last_event_mac, {}, integrity.blobs}.serialize()});
}

Mac AuditMacCalculator::compute_blob_mac(Id id, std::string_view digest) {
  return compute_mac("blob", id, Bytes{digest});
}

Mac AuditMacCalculator::compute_admin_event_mac(const AdminEvent& event) {
  return compute_mac("admin event", event.number, event.timestamp, event.actor, event.address, event.action,
                     event.target, event.status, event.detail);
}

Mac AuditMacCalculator::compute_checkpoint_mac(const CheckpointRow& checkpoint) {
  return compute_mac("checkpoint", checkpoint.number, checkpoint.previous_number, checkpoint.created_at,
                     Bytes{checkpoint.heads});
}

}  // namespace waybill::db

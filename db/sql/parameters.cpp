#include "db/sql/parameters.hpp"

#include <endian.h>

#include <cstring>

#include "gateway/base/strings.hpp"

namespace waybill::db {
namespace {

enum TypeOid : std::uint32_t {
  bool_oid = 16,
  bytea_oid = 17,
  int8_oid = 20,
  int4_oid = 23,
  text_oid = 25,
  timestamptz_oid = 1184,
  uuid_oid = 2950
};

template <typename T>
void append_raw(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

std::uint32_t encode(std::string& out, bool value) {
  out += static_cast<char>(value);
  return bool_oid;
}

std::uint32_t encode(std::string& out, int value) {
  append_raw(out, htobe32(value));
  return int4_oid;
}

std::uint32_t encode(std::string& out, std::int64_t value) {
  append_raw(out, htobe64(value));
  return int8_oid;
}

std::uint32_t encode(std::string& out, std::string_view value) {
  out += escape_unprintable(value);
  return text_oid;
}

std::uint32_t encode(std::string& out, const TrustedText& value) {
  out += value.text;
  return text_oid;
}

std::uint32_t encode(std::string& out, Bytes value) {
  out += value.bytes;
  return bytea_oid;
}

std::uint32_t encode(std::string& out, const Id& value) {
  append_raw(out, value.bytes);
  return uuid_oid;
}

std::uint32_t encode(std::string& out, Time value) {
  constexpr std::chrono::sys_days postgres_epoch = std::chrono::year(2000) / 1 / 1;
  encode(out, std::int64_t{(value - postgres_epoch).count()});
  return timestamptz_oid;
}

std::uint32_t encode(std::string& out, const ArrayParameter& array) {
  constexpr int dimension_count = 1;
  constexpr int may_have_nulls = 1;
  constexpr int lower_bound = 1;
  for (const int header_field : {dimension_count, may_have_nulls, static_cast<int>(array.element_type_oid_),
                                 array.element_count_, lower_bound}) {
    encode(out, header_field);
  }
  out += array.elements_;
  return 0;
}

std::size_t ArrayParameter::begin_element() {
  ++element_count_;
  encode(elements_, -1);
  return elements_.size();
}

void ArrayParameter::end_element(std::size_t start) {
  const std::uint32_t length = htobe32(elements_.size() - start);
  std::memcpy(&elements_[start - sizeof length], &length, sizeof length);
}

}  // namespace waybill::db

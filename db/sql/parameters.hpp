#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>

#include "gateway/base/id.hpp"
#include "gateway/base/time.hpp"

// Encodes statement parameters in PostgreSQL's binary format, so that nothing is escaped or parsed. A
// statement must cast each parameter to the type that it is encoded as.
namespace waybill::db {

struct Bytes {
  std::string_view bytes;
};

// Text that is known to be UTF-8 without NUL. In all other text, encode() escapes unprintable bytes.
struct TrustedText {
  std::string text;
};

// Each overload appends `value` to `out` and returns the OID of its type in pg_type.
std::uint32_t encode(std::string& out, bool value);
std::uint32_t encode(std::string& out, int value);
std::uint32_t encode(std::string& out, std::int64_t value);
std::uint32_t encode(std::string& out, std::string_view value);
std::uint32_t encode(std::string& out, const TrustedText& value);
std::uint32_t encode(std::string& out, Bytes value);
std::uint32_t encode(std::string& out, const Id& value);
std::uint32_t encode(std::string& out, Time value);
std::uint32_t encode(std::string& out, const char* value) = delete;

// A one-dimensional array: one column of the rows that a statement reads with unnest().
class ArrayParameter {
 public:
  template <std::ranges::range Items, typename Projection = std::identity>
  explicit ArrayParameter(const Items& items, Projection projection = {}) {
    using Value =
        std::remove_cvref_t<std::invoke_result_t<Projection, std::ranges::range_reference_t<const Items>>>;
    element_type_oid_ = get_type_oid(Value{});
    for (const auto& item : items) append_element(std::invoke(projection, item));
  }

  friend std::uint32_t encode(std::string& out, const ArrayParameter& array);

 private:
  template <typename T>
  static std::uint32_t get_type_oid(const T& sample) {
    std::string ignored;
    return encode(ignored, sample);
  }
  template <typename T>
  static std::uint32_t get_type_oid(const std::optional<T>& /*sample*/) {
    return get_type_oid(T{});
  }

  template <typename T>
  void append_element(const T& value) {
    const auto start = begin_element();
    encode(elements_, value);
    end_element(start);
  }
  template <typename T>
  void append_element(const std::optional<T>& value) {
    if (value) return append_element(*value);
    begin_element();
  }

  // Appends a NULL element (length -1). end_element() overwrites the length.
  std::size_t begin_element();
  void end_element(std::size_t start);

  std::uint32_t element_type_oid_ = 0;
  int element_count_ = 0;
  std::string elements_;
};

}  // namespace waybill::db

#pragma once

#include "gateway/base/strings.hpp"
#include "protocols/smime/unpack.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/unit/support/chunked_source.hpp"

// Assertions and fixtures that the fuzz targets share.
namespace waybill::fuzz {

inline constexpr Time fixed_time = std::chrono::sys_days(std::chrono::year(2030) / 6 / 1);

void require(bool condition, std::string_view invariant);
void require_equal(std::string_view actual, std::string_view expected, std::string_view invariant);

// Requires `error` to be permanent, not internal, and printable. Returns its code as a string.
std::string check_rejection(const Error& error);
// Calls check_rejection() and returns false, as the result of Target::run.
inline bool reject_input(const Error& error) {
  check_rejection(error);
  return false;
}

template <typename T>
T require_value(Result<T> result, std::string_view invariant) {
  if (!result) require(false, std::string(invariant) + ": " + result.error().message);
  return *std::move(result);
}

// Removes and returns the first byte, which selects the settings for this input.
unsigned consume_selector_byte(std::string_view& input);
// Returns a small chunk size that varies with the input's length.
std::size_t get_chunk_size(std::string_view input);

BlobStore& get_blob_store();
std::string read_blob(const Blob& blob);

// One identity serves as both the host's and the partner's.
const cms::Identity& get_identity();
Result<smime::UnpackedMessage> unpack_entity(std::string_view entity, SecurityRequirements requirements,
                                             std::size_t chunk_size);

}  // namespace waybill::fuzz

#include "tests/fuzz/targets/support.hpp"

#include <fstream>
#include <iterator>

#include "protocols/mime/headers.hpp"
#include "tests/unit/support/memory_store.hpp"

namespace waybill::fuzz {

void require(bool condition, std::string_view invariant) {
  if (!condition) throw std::logic_error("it is not so that " + std::string(invariant));
}

void require_equal(std::string_view actual, std::string_view expected, std::string_view invariant) {
  if (actual != expected)
    require(false, std::string(invariant) + ":\n" + escape_unprintable(actual) + '\n' +
                       escape_unprintable(expected));
}

std::string check_rejection(const Error& error) {
  require(error.code != Code::internal && !error.retry, "bad input is refused for good");
  require(!error.message.empty(), "a refusal names its cause");
  require_equal(error.message, escape_unprintable(error.message), "a refusal is printable");
  return std::to_string(static_cast<int>(error.code));
}

unsigned consume_selector_byte(std::string_view& input) {
  if (input.empty()) return 0;
  const unsigned selector = static_cast<unsigned char>(input.front());
  input.remove_prefix(1);
  return selector;
}

std::size_t get_chunk_size(std::string_view input) { return 1 + input.size() % 61; }

BlobStore& get_blob_store() {
  static MemoryStore memory_store;
  return memory_store;
}

std::string read_blob(const Blob& blob) { return blob.read(SIZE_MAX).value(); }

const cms::Identity& get_identity() {
  static const auto cached_identity = [] {
    std::ifstream file("tests/fuzz/identity.pem");
    const std::string pem(std::istreambuf_iterator<char>(file), {});
    return require_value(cms::Identity::from_pem(pem, pem), "this runs in the project's root");
  }();
  return cached_identity;
}

Result<smime::UnpackedMessage> unpack_entity(std::string_view entity, SecurityRequirements requirements,
                                             std::size_t chunk_size) {
  const auto& certificate = get_identity().certificate;
  const auto header_block = mime::parse_header_block(entity);
  ChunkedSource body(entity.substr(header_block.size), chunk_size);
  return smime::unpack_message(header_block.fields, body,
                               {{get_identity()}, {{certificate, certificate.get_not_after()}}, "globex"},
                               requirements, Digest::sha256, fixed_time, get_blob_store());
}

Target make_cms_target();
Target make_edifact_target();
Target make_formats_target();
Target make_mime_target();
Target make_mdn_target();
Target make_stomp_target();
Target make_subjects_target();
Target make_x12_target();

const std::map<std::string, Target>& get_targets() {
  static const std::map<std::string, Target> registry{
      {"cms", make_cms_target()},           {"edifact", make_edifact_target()},
      {"formats", make_formats_target()},   {"mime", make_mime_target()},
      {"receipts", make_mdn_target()},      {"stomp", make_stomp_target()},
      {"subjects", make_subjects_target()}, {"x12", make_x12_target()}};
  return registry;
}

}  // namespace waybill::fuzz

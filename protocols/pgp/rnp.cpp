#include "protocols/pgp/rnp.hpp"

#include "gateway/base/strings.hpp"

namespace waybill::pgp {
namespace {

void check_allocation(rnp_result_t result) {
  if (result != RNP_SUCCESS) throw std::bad_alloc();
}

}  // namespace

Status check_rnp_result(rnp_result_t result, Code code, const std::string& message) {
  if (result == RNP_SUCCESS) return {};
  return fail(code, message + " (" + to_lowercase(rnp_result_to_string(result)) + ")");
}

bool test_key_property(const Key& key, rnp_result_t (*question)(rnp_key_handle_t, bool*)) {
  bool value = false;
  return question(key, &value) == RNP_SUCCESS && value;
}

std::string get_primary_fingerprint(const Key& key) {
  RnpString text;
  (test_key_property(key, rnp_key_is_sub) ? rnp_key_get_primary_fprint : rnp_key_get_fprint)(
      key, text.get_address());
  return text != nullptr ? std::string(text) : "";
}

Keyring::Keyring() {
  check_allocation(rnp_ffi_create(ffi_.get_address(), RNP_KEYSTORE_GPG, RNP_KEYSTORE_GPG));
  // Keys are pinned in the configuration, so trust does not depend on the hash of a self-signature. Document
  // signatures with SHA-1 are still rejected.
  check_allocation(rnp_add_security_rule(ffi_, RNP_FEATURE_HASH_ALG, RNP_ALGNAME_SHA1,
                                         RNP_SECURITY_OVERRIDE | RNP_SECURITY_VERIFY_KEY, 0,
                                         RNP_SECURITY_DEFAULT));
}

Status Keyring::import_keys(std::string_view key_data) {
  ViewSource source(key_data);
  StringSink unused;
  const RnpStreams streams(source, unused);
  return check_rnp_result(rnp_import_keys(ffi_, streams.get_input(),
                                          RNP_LOAD_SAVE_PUBLIC_KEYS | RNP_LOAD_SAVE_SECRET_KEYS, nullptr),
                          Code::configuration, "this is not an OpenPGP key");
}

std::vector<Key> Keyring::list_keys() const {
  UniqueHandle<rnp_identifier_iterator_t, rnp_identifier_iterator_destroy> iterator;
  check_allocation(rnp_identifier_iterator_create(ffi_, iterator.get_address(), "fingerprint"));
  std::vector<Key> found;
  const char* fingerprint = nullptr;
  while (rnp_identifier_iterator_next(iterator, &fingerprint) == RNP_SUCCESS && fingerprint != nullptr)
    found.push_back(find(fingerprint));
  return found;
}

Key Keyring::find(const std::string& fingerprint) const {
  Key key;
  rnp_locate_key(ffi_, "fingerprint", fingerprint.c_str(), key.get_address());
  return key;
}

RnpStreams::RnpStreams(Source& source, Sink& sink) : source_(source), sink_(sink) {
  const auto reader = [](void* user_data, void* buffer, std::size_t capacity, std::size_t* count) {
    auto& self = *static_cast<RnpStreams*>(user_data);
    const auto read_result = self.read(static_cast<char*>(buffer), capacity);
    if (!read_result) self.status_ = std::unexpected(read_result.error());
    *count = read_result.value_or(0);
    return read_result.has_value();
  };
  const auto writer = [](void* user_data, const void* bytes, std::size_t size) {
    auto& self = *static_cast<RnpStreams*>(user_data);
    if (self.status_) self.status_ = self.sink_.write({static_cast<const char*>(bytes), size});
    return self.status_.has_value();
  };
  check_allocation(rnp_input_from_callback(input_.get_address(), reader, nullptr, this));
  check_allocation(rnp_output_to_callback(output_.get_address(), writer, nullptr, this));
}

Result<std::size_t> RnpStreams::read(char* buffer, std::size_t capacity) {
  if (unread_.empty()) unread_ = WB_TRY(source_.next());
  const auto count = unread_.copy(buffer, capacity);
  unread_.remove_prefix(count);
  return count;
}

}  // namespace waybill::pgp

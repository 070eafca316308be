#pragma once

#include <openssl/provider.h>

#include "gateway/config/pki/openssl.hpp"

namespace waybill::config {

// While it exists, the calling thread can use RC2 and DES, which encrypt the key files of older tools. They
// are not loaded into the default library context, so no message can use them.
class LegacyAlgorithms {
 public:
  LegacyAlgorithms() : previous_context_(OSSL_LIB_CTX_set0_default(get_library_context())) {}
  LegacyAlgorithms(const LegacyAlgorithms&) = delete;
  LegacyAlgorithms& operator=(const LegacyAlgorithms&) = delete;
  ~LegacyAlgorithms() { OSSL_LIB_CTX_set0_default(previous_context_); }

 private:
  // One context for the process lifetime, since the legacy provider leaks memory each time it is loaded.
  static OSSL_LIB_CTX* get_library_context() {
    static auto* const shared_context = [] {
      auto* context = OSSL_LIB_CTX_new();
      OSSL_PROVIDER_load(context, "default");
      OSSL_PROVIDER_load(context, "legacy");
      return context;
    }();
    return shared_context;
  }

  OSSL_LIB_CTX* previous_context_;
};

template <typename T, auto free, auto decode>
Owned<T, free> decode_der(std::string_view der) {
  const auto* start = as_bytes(der);
  return Owned<T, free>(decode(nullptr, &start, static_cast<long>(der.size())));
}

}  // namespace waybill::config

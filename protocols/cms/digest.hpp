#pragma once

#include <memory>
#include <string>

#include "gateway/base/stream.hpp"
#include "gateway/model/smime_settings.hpp"

struct evp_md_ctx_st;

// Message digests. A Hasher computes one digest incrementally, and is not thread-safe.
namespace waybill::cms {

class Hasher final : public Sink {
 public:
  explicit Hasher(Digest digest);
  Status write(std::string_view bytes) override;
  // Returns the raw digest.
  std::string finish();

 private:
  std::shared_ptr<evp_md_ctx_st> context_;
};

std::string compute_digest(Digest digest, std::string_view bytes);
Result<std::string> compute_digest(Digest digest, Source& source);

// Constant-time comparison, which reveals neither the content nor the length of either secret.
bool is_equal_constant_time(std::string_view a, std::string_view b);

}  // namespace waybill::cms

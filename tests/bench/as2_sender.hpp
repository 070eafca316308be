#pragma once

#include "protocols/smime/pack.hpp"
#include "tests/bench/gateway.hpp"
#include "tests/bench/http_connection.hpp"

namespace waybill::bench {

struct As2Message {
  std::string id;
  smime::Mic mic;
  // The HTTP request. A small one is entirely in `request_prefix`; a large one has its body in `body_stream`.
  std::string request_prefix;
  Stream body_stream;
};

// A trading partner that signs with SHA-256, encrypts with AES-256-CBC, and requests a signed MDN.
// Thread-safe.
class As2Sender {
 public:
  explicit As2Sender(As2Target target);

  const As2Target& target() const { return target_; }
  // Does all signing and encryption in advance, so that sending costs almost no CPU time.
  As2Message package_message(const Stream& document) const;
  // Throws unless `response` is the server's signed, positive MDN for `message`.
  void check_mdn(const As2Message& message, const HttpResponse& response) const;

 private:
  As2Target target_;
  HttpConnection connection_;
  testing::TempDirectory temp_directory_;
  std::unique_ptr<BlobStore> store_;
  cms::Identity local_identity_;
  cms::Certificate server_certificate_;
};

As2Target make_as2_target(const PartyFiles& from, const PartyFiles& to);

}  // namespace waybill::bench

#pragma once

#include <map>
#include <mutex>

#include "protocols/cms/envelope.hpp"

namespace waybill::cms {

// Without a signature nothing authenticates CBC, so an attacker can replay the content-encryption key (CEK)
// of a captured envelope with altered ciphertext and use the responses as a decryption oracle. A legitimate
// sender generates a CEK for each envelope. This records the first content that each CEK decrypted, and
// rejects any other. Thread-safe.
class CekReplayGuard {
 public:
  // Wraps `envelope.content` so that it fails at its end, as with an invalid key, if its CEK has already
  // decrypted different content. The guard must outlive the envelope.
  void guard_envelope(DecryptedEnvelope& envelope);

 private:
  class GuardedSource;

  bool record_first_use(const std::string& key, const std::string& content);

  std::mutex mutex_;
  // Content digests by key digest. The previous generation is discarded when the current one is full.
  std::map<std::string, std::string> current_generation_;
  std::map<std::string, std::string> previous_generation_;
};

}  // namespace waybill::cms

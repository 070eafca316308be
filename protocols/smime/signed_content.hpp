#pragma once

#include "protocols/smime/pack.hpp"

// The parts of a StoredMessage that can be disclosed. Its framing cannot, since that contains the content
// key.
namespace waybill::smime {

struct SignedContent {
  // The bytes over which the MIC, and any signature, was computed.
  Stream mic_content;
  // If false, `mic_content` is the document alone.
  bool has_headers = false;
  // Detached, in DER. Empty if it is not signed.
  std::string signature;
};

Result<SignedContent> extract_signed_content(const StoredMessage& stored_message);

}  // namespace waybill::smime

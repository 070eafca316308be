#pragma once

#include <optional>

#include "gateway/model/conversation.hpp"
#include "protocols/cms/keys.hpp"

// The evidence of a transfer, as a tar archive that needs only openssl to be checked.
namespace waybill::evidence {

struct Signature {
  // Detached, in DER.
  std::string bytes;
  cms::Certificate signer;
};

struct Entity {
  // With its MIME headers, exactly as it was signed or hashed.
  Stream bytes;
  std::optional<Signature> signature;
};

// A conversation's request, or its response.
struct Transfer {
  std::string name;
  bool is_outbound = false;
  // As the gateway recorded it.
  const Leg* leg = nullptr;
  // Absent once retention has removed it.
  std::optional<Stream> document;
  std::optional<Entity> message;
  // Whether the message ends with the document's own bytes.
  bool document_ends_message = false;
  std::optional<cms::Certificate> encrypted_to;
  std::optional<Entity> mdn;
  // The digest algorithm of the MDN's MIC, if it has one.
  std::optional<Digest> mdn_digest;
};

struct Timeline {
  Id conversation;
  std::vector<Event> events;
};

struct Bundle {
  const Conversation& conversation;
  std::vector<Transfer> transfers;
  // The timeline of `conversation` and, if it only carried the requested conversation, that one's too.
  std::vector<Timeline> timelines;
};

// Returns "evidence-ID", the directory within the archive.
std::string get_directory_name(Id conversation);
Stream write_bundle(const Bundle& bundle, Time now);

}  // namespace waybill::evidence

#pragma once

#include <optional>

#include "protocols/cms/keys.hpp"
#include "protocols/mime/document.hpp"
#include "protocols/smime/mic.hpp"

// Compresses, signs and encrypts a document, for any transport.
namespace waybill::smime {

// A packed message, in a form that is stored and gives the same bytes on every attempt without keeping a
// second copy of the document.
struct StoredMessage {
  // The headers of the outermost entity, which the transport sends as its own.
  Fields headers;
  // The document itself, or its compressed form.
  Blob content;
  // The serialized MessageFraming: headers, boundaries, the signature and the envelope's keys. Small, and
  // versioned.
  Blob framing;
};

struct PackResult {
  StoredMessage stored_message;
  // In the signature's digest, or else in SHA-256.
  Mic mic;
};

struct PackingKeys {
  // Each is required only if the options enable signing or encryption respectively.
  std::optional<cms::Identity> signer;
  std::optional<cms::Certificate> recipient;
};

// `labels` become headers of the innermost entity, and so are signed with it. Their values are any printable
// UTF-8 text, and unpack_message() returns them unchanged. A document that itself has an S/MIME type is sent
// as application/octet-stream, so that the partner does not unwrap it. With the base64 option, the parts of a
// multipart document must be encoded already.
Result<PackResult> pack_message(const mime::Document& document, const Fields& labels,
                                const SmimeOptions& options, const PackingKeys& keys, Time now,
                                BlobStore& store);

// The body to send, encrypted as it is read.
Result<Stream> get_wire_body(const StoredMessage& stored_message);

// Checks `received_mic`, in any digest algorithm, against the sent message. A mismatch fails with
// Code::receipt_mismatch and names the likely cause, such as converted line endings.
Status check_mic(const StoredMessage& stored_message, const Mic& expected_mic, const Mic& received_mic);

}  // namespace waybill::smime

#pragma once

#include <vector>

#include "gateway/model/blob.hpp"

// The boundaries of the OpenPGP messages in a file. RNP reads the first message and ignores what follows.
namespace waybill::pgp {

// Whether the first bytes of a file, of which 32 suffice, are those of a message.
bool starts_message(std::string_view prefix);
// Whether the file ends inside a message.
Result<bool> is_truncated(Source& file);
// Each message, armored or binary. White space and padding may surround them. Fails with `error_code` if the
// file holds anything else, or ends inside a message.
Result<std::vector<Blob>> split_messages(const Blob& file, BlobStore& store, Code error_code);

}  // namespace waybill::pgp

#pragma once

#include "protocols/mime/reader.hpp"

// CompressedData (RFC 3274): a DER prefix followed by a zlib stream.
namespace waybill::cms {

// Writes the zlib stream.
Status deflate_content(Source& content, Sink& compressed);
std::string encode_compressed_data_prefix(std::uint64_t zlib_bytes);
// Decompresses a zlib stream that this gateway stored, without an expansion limit.
std::unique_ptr<Source> inflate_stored(std::unique_ptr<Source> compressed);

// Whether a signature has authenticated the sender. If not, the expansion ratio is limited.
enum class SenderTrust { unknown, verified };

// Streams the decompressed content of a CompressedData. Fails with Code::decompress or Code::too_large.
Result<std::unique_ptr<Source>> open_compressed(mime::Reader& compressed_data, SenderTrust sender_trust);

}  // namespace waybill::cms

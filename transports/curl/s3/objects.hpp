#pragma once

#include "gateway/base/limits.hpp"
#include "gateway/model/blob.hpp"
#include "transports/curl/s3/client.hpp"

// Upload and download of S3 objects of any size in bounded memory.
namespace waybill::curl {

// The largest document has 1,024 parts; S3 allows 10,000.
inline constexpr std::uint64_t s3_part_bytes = 16 * limits::mib;

// The object is durable on return. After a failure, uploaded parts are deleted if the server is reachable.
Status upload_object(S3Client& client, const std::string& object, const Blob& content);
std::unique_ptr<Source> read_object(std::shared_ptr<S3Client> client, std::string object,
                                    std::uint64_t offset, std::uint64_t size);

}  // namespace waybill::curl

#pragma once

#include <filesystem>

#include "gateway/model/trading_config.hpp"

// `payloads` in waybill.yaml, after validation.
namespace waybill {

struct Bucket {
  // `credentials` holds the access key and the secret key. `url` is the bucket's, without a trailing slash.
  Endpoint endpoint;
  // The prefix of all object keys: empty, or ending in a slash.
  std::string prefix;
  std::string region = "us-east-1";
};

struct PayloadSettings {
  // With a bucket, this directory only stages documents for upload.
  std::filesystem::path directory;
  std::optional<Bucket> bucket;
};

}  // namespace waybill

#include <algorithm>

#include "gateway/config/sections/sections.hpp"
#include "gateway/model/payload_settings.hpp"

namespace waybill::config {
namespace {

// Allows only paths that need no percent-encoding, on which servers and libcurl versions disagree when they
// sign requests.
Result<std::string> validate_object_prefix(std::string_view text) {
  if (text.ends_with('/')) text.remove_suffix(1);
  if (std::ranges::all_of(split(text, '/'), is_valid_name)) return std::string(text);
  return make_config_error(quote(text) + " cannot be used here",
                           "write names of letters, digits, '.', '_' and '-', with slashes between them");
}

Result<std::string> validate_bucket_url(std::string_view text) {
  auto url = WB_TRY(make_url_validator({"https", "http"})(text));
  if (url.ends_with('/')) url.pop_back();
  const auto end_of_host = url.find_first_of("/?#", url.find("//") + 2);
  if (end_of_host == std::string::npos) return url;
  if (url[end_of_host] == '/' && is_valid_name(url.substr(end_of_host + 1))) return url;
  return make_config_error("the URL must end with the bucket",
                           "give a directory within the bucket as `prefix`");
}

void read_bucket(Reader& reader, Bucket& bucket) {
  auto& endpoint = bucket.endpoint;
  reader.require_key("url", "give the bucket's address, like https://s3.example/bucket");
  reader.read_string("url", endpoint.url, validate_bucket_url);
  std::string tls = "required";
  reader.read_string("tls", tls, validate_tls_mode);
  if (tls != "off" && endpoint.url.starts_with("http:"))
    reader.report_error("url", "documents would travel in the clear", "use https://, or say `tls: off`");
  read_trusted_roots(reader, "trust", endpoint.trusted_certificates);
  if (reader.read_string("prefix", bucket.prefix, validate_object_prefix)) bucket.prefix += '/';
  reader.read_string("region", bucket.region, validate_name);
  auto& credentials = endpoint.credentials.emplace();
  reader.require_key("access_key",
                     "give the id of a key that may read, write, list and delete in the bucket");
  reader.read_string("access_key", credentials.user);
  reader.require_key("secret_key", "give the secret that belongs to `access_key`");
  reader.read_secret("secret_key", credentials.password);
  endpoint.timeout = std::chrono::seconds(30);
  reader.read_duration("timeout", endpoint.timeout);
}

Result<std::string> validate_payload_directory(std::string_view text) {
  if (!text.contains("://")) return std::string(text);
  return make_config_error("a URL is no directory",
                           "for S3, write {url: ..., access_key: ..., secret_key: ...}");
}

}  // namespace

void read_payloads(Reader& reader, NodeSettings& settings) {
  PayloadSettings payloads{settings.data_dir / "payloads"};
  if (reader.has_section("payloads")) {
    payloads.directory = settings.data_dir / "spool";
    reader.read_section(
        "payloads", [&](Reader& bucket_reader) { read_bucket(bucket_reader, payloads.bucket.emplace()); });
  } else if (std::string directory; reader.read_string("payloads", directory, validate_payload_directory)) {
    reader.read_path("payloads", payloads.directory);
  }
  settings.payloads = std::make_shared<const PayloadSettings>(std::move(payloads));
}

}  // namespace waybill::config

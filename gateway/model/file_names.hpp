#pragma once

#include "gateway/base/id.hpp"
#include "gateway/base/time.hpp"

// File names for documents that are uploaded to a partner's server.
namespace waybill {

struct FileNameVariables {
  std::string partner;
  std::string host;
  std::string transaction_id;
  // May be empty.
  std::string file_name;
  Id conversation;
  Time time;
};

// For any `inputs`, the result is a single non-hidden name that is valid on any file system and is short
// enough to add a tag and a marker suffix. Fails with Code::configuration if `mask` is invalid.
Result<std::string> expand_mask(std::string_view mask, const FileNameVariables& inputs);

// po.xml becomes po-TAG.xml, and po.xml.pgp becomes po-TAG.xml.pgp.
std::string add_name_tag(std::string_view name, std::string_view tag);
// Removes a trailing .pgp, .gpg or .asc.
std::string_view strip_pgp_suffix(std::string_view name);

}  // namespace waybill

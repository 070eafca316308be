#pragma once

#include <map>

#include "gateway/base/time.hpp"
#include "gateway/model/blob.hpp"

// Tar archives that contain a single directory.
namespace waybill::evidence {

struct ArchiveMember {
  // A short path, relative to the directory.
  std::string name;
  Stream content;
};

// The archive is generated as the stream is read.
Stream write_tar(const std::string& directory, std::vector<ArchiveMember> members, Time modification_time);

using ArchiveFiles = std::map<std::string, Blob, std::less<>>;

// Returns the files by relative path. Rejects entries that could extract to different contents: links,
// duplicate names, and a second directory.
Result<ArchiveFiles> read_tar(Source& tar, BlobStore& store);

}  // namespace waybill::evidence

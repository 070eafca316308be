#pragma once

#include <filesystem>

#include "gateway/model/blob.hpp"

// Stores blobs as files under a root directory.
namespace waybill::files {

using Path = std::filesystem::path;

inline Path get_incoming_directory(const Path& root) { return root / "incoming"; }

// The last two digits of an id are random, so they distribute the files evenly over subdirectories.
inline Path get_blob_path(const Path& root, const Id& id) {
  const auto name = id.text();
  return root / name.substr(name.size() - 2) / name;
}

std::unique_ptr<BlobWriter> make_blob_writer(std::shared_ptr<const Path> root, Id id);
Blob make_stored_blob(const Path& root, const BlobRef& ref);

}  // namespace waybill::files

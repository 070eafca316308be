#pragma once

#include <fcntl.h>

#include <set>

#include "gateway/interfaces/bridge.hpp"

// File system helpers of the directory bridge.
namespace waybill::directory {

using Path = std::filesystem::path;
// An open file's descriptor, closed with its last copy.
using SharedFd = std::shared_ptr<const int>;

// "NAME.fields.json" contains the message fields of the file NAME.
inline constexpr std::string_view fields_suffix = ".fields.json";

// Reads the reason from errno.
std::unexpected<Error> make_io_error(std::string_view action, const Path& path);

Result<SharedFd> open_path(const Path& path, int flags);
Result<Stream> make_file_stream(SharedFd file);
Status ensure_directories(const Path& directory);
Result<std::vector<std::filesystem::directory_entry>> list_directory(const Path& directory);
// `mode` is as for access(2).
Status check_access(const Path& directory, int mode);
// Replaces an existing file, and does not sync.
Status write_file(const Path& path, const Stream& content);
// False if `to` exists, which is then not modified.
Result<bool> move_if_absent(const Path& from, const Path& to);
// Makes these files and directories durable. All must be on one file system.
Status sync_paths(const std::set<Path>& paths);
// Also true if lstat(2) fails for another reason, so that a disk error is not mistaken for a missing file.
bool path_exists(const Path& path);

// Whether `name` is one that programs use for a file that is still being written.
bool is_temporary_name(std::string_view name);
// "po.xml" becomes "po-1a2b3c4d5e6f.xml".
Path make_unique_path(const Path& path);

Result<std::unique_ptr<BusConsumer>> open_consumer(const BridgeSettings& settings);
Result<std::unique_ptr<BusProducer>> open_producer(const BridgeSettings& settings);

}  // namespace waybill::directory

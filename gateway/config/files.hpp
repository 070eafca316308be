#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "gateway/base/result.hpp"

// Size-limited reading and durable creation of configuration files.
namespace waybill::config {

// The error omits the path, since a secret may have been mistaken for a file name.
Result<std::string> read_file(const std::filesystem::path& file, std::size_t max_bytes);

inline constexpr unsigned private_file_mode = 0600;
inline constexpr unsigned public_file_mode = 0644;

// Syncs the file and its directory. Fails if the file exists.
Status create_file(const std::filesystem::path& path, std::string_view contents, unsigned mode);

struct NewFile {
  std::string name;
  std::string contents;
  unsigned mode;
};

// Creates all files or none. Creates `directory` if it does not exist.
Status create_files(const std::filesystem::path& directory, const std::vector<NewFile>& files);

}  // namespace waybill::config

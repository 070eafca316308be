#pragma once

#include <filesystem>

#include "gateway/base/id.hpp"
#include "gateway/base/stream.hpp"

namespace waybill::testing {

// An empty temporary directory. The destructor removes it with its contents.
struct TempDirectory : NonCopyable {
  TempDirectory() { std::filesystem::create_directory(path); }
  ~TempDirectory() override {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("waybill-" + Id::make().text());
};

}  // namespace waybill::testing

#pragma once

#include <expected>
#include <string>
#include <vector>

namespace waybill::config {

// A configuration error, with its position and a suggested fix.
struct Diagnostic {
  std::string file;
  // 1-based; 0 if there is no position.
  int line = 0;
  int column = 0;
  std::string message;
  std::string remedy;

  // "file:line:column: message; remedy"
  std::string format() const;
};

// A value, or all of its diagnostics.
template <typename T>
using Validated = std::expected<T, std::vector<Diagnostic>>;

}  // namespace waybill::config

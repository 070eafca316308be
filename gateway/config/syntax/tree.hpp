#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gateway/config/diagnostic.hpp"

// The syntax tree of a YAML or JSON configuration document.
namespace waybill::config {

struct Position {
  int line = 0;
  int column = 0;
};

struct Element;
// Aliases share the node that they name.
using Tree = std::shared_ptr<const Element>;

// A YAML or JSON value. Scalars stay text, so that `id: 007` keeps its zeros.
struct Element {
  enum class Kind { null, scalar, list, map };
  struct Entry {
    Position key_position;
    Tree value;
  };

  Kind kind = Kind::null;
  Position position;
  std::string text;
  std::vector<Tree> items;
  std::map<std::string, Entry, std::less<>> entries;
  // The approximate size in bytes as text, with every alias expanded.
  std::size_t expanded_size = 0;
};

// Appends errors to `diagnostics`. Returns null if `text` cannot be parsed to its end.
Tree parse_tree(std::string_view text, std::vector<Diagnostic>& diagnostics);

}  // namespace waybill::config

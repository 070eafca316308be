#pragma once

#include <optional>

#include "gateway/config/syntax/tree.hpp"

namespace waybill::config {

// Builds the syntax tree of one document from parser events. In a map, keys and values are added alternately.
// Not thread-safe.
class TreeBuilder {
 public:
  // Thrown to abort the parser after the diagnostic is recorded.
  struct ParseAborted {};

  void begin_collection(Element::Kind kind, Position position);
  Tree end_collection();
  Tree add_scalar(Element::Kind kind, std::string text, Position position);
  void add_node(const Tree& node, Position position);

  void report_error(Position position, std::string message, std::string remedy);
  [[noreturn]] void abort_parsing(Position position, std::string message, std::string remedy);

  Tree root;
  std::vector<Diagnostic> diagnostics;

 private:
  struct PendingCollection {
    std::shared_ptr<Element> node;
    // A map key whose value has not been added yet.
    std::optional<Element::Entry> key;
  };

  void insert_entry(Element& map, const Element::Entry& key, const Tree& value);
  void apply_merge_key(Element& map);

  std::vector<PendingCollection> pending_collections_;
};

// False unless the whole text is JSON.
bool build_from_json(std::string_view text, TreeBuilder& builder);
void build_from_yaml(std::string_view text, TreeBuilder& builder);

}  // namespace waybill::config

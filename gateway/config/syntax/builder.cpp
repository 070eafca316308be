#include "gateway/config/syntax/builder.hpp"

#include "gateway/base/byte_order_mark.hpp"
#include "gateway/base/strings.hpp"
#include "gateway/config/limits.hpp"

namespace waybill::config {

void TreeBuilder::begin_collection(Element::Kind kind, Position position) {
  if (pending_collections_.size() == limits::max_config_depth) {
    abort_parsing(position,
                  "this is nested more than " + std::to_string(limits::max_config_depth) + " levels deep",
                  "check the brackets and the indentation");
  }
  pending_collections_.push_back(
      {std::make_shared<Element>(Element{.kind = kind, .position = position, .expanded_size = 2}),
       std::nullopt});
}

Tree TreeBuilder::end_collection() {
  auto node = std::move(pending_collections_.back().node);
  pending_collections_.pop_back();
  apply_merge_key(*node);
  add_node(node, node->position);
  return node;
}

Tree TreeBuilder::add_scalar(Element::Kind kind, std::string text, Position position) {
  const auto expanded_size = text.size() + 1;
  Tree node = std::make_shared<Element>(
      Element{.kind = kind, .position = position, .text = std::move(text), .expanded_size = expanded_size});
  add_node(node, position);
  return node;
}

void TreeBuilder::add_node(const Tree& node, Position position) {
  if (pending_collections_.empty()) {
    root = node;
    return;
  }
  auto& [parent, key] = pending_collections_.back();
  parent->expanded_size += node->expanded_size;
  if (parent->expanded_size > limits::max_trading_config_bytes) {
    abort_parsing(position,
                  "with its aliases written out, this is larger than " +
                      std::to_string(limits::max_trading_config_bytes / limits::mib) + " MiB",
                  "use fewer aliases");
  }
  if (parent->kind == Element::Kind::list) {
    parent->items.push_back(node);
  } else if (key) {
    insert_entry(*parent, *key, node);
    key.reset();
  } else {
    key = Element::Entry{position, node};
  }
}

void TreeBuilder::insert_entry(Element& map, const Element::Entry& key, const Tree& value) {
  if (key.value->kind != Element::Kind::scalar) {
    report_error(key.key_position, "this key is not text", "put it in quotation marks");
    return;
  }
  const auto [existing, is_inserted] =
      map.entries.try_emplace(key.value->text, Element::Entry{key.key_position, value});
  if (is_inserted) return;
  report_error(key.key_position,
               "duplicate key " + quote(existing->first) + ", first given on line " +
                   std::to_string(existing->second.key_position.line),
               "keep one of them");
}

// `<<: *defaults` adds the keys that the map does not have itself.
void TreeBuilder::apply_merge_key(Element& map) {
  const auto merged = map.entries.extract("<<");
  if (!merged) return;
  const auto& [position, value] = merged.mapped();
  for (const auto& source : value->kind == Element::Kind::list ? value->items : std::vector{value}) {
    if (source->kind != Element::Kind::map)
      report_error(position, "<< merges only keys", "give it the alias of a section");
    map.entries.insert(source->entries.begin(), source->entries.end());
  }
}

void TreeBuilder::report_error(Position position, std::string message, std::string remedy) {
  if (diagnostics.size() > limits::max_config_diagnostics) throw ParseAborted{};
  diagnostics.push_back({"", position.line, position.column, std::move(message), std::move(remedy)});
}

void TreeBuilder::abort_parsing(Position position, std::string message, std::string remedy) {
  report_error(position, std::move(message), std::move(remedy));
  throw ParseAborted{};
}

Tree parse_tree(std::string_view text, std::vector<Diagnostic>& diagnostics) {
  text = strip_utf8_bom(text);
  TreeBuilder builder;
  try {
    // JSON is also YAML, but its own parser is many times faster.
    if (!trim(text).starts_with('{') || !build_from_json(text, builder)) {
      builder = {};
      build_from_yaml(text, builder);
    }
  } catch (const TreeBuilder::ParseAborted&) {
    builder.root = nullptr;
  }
  diagnostics.insert(diagnostics.end(), builder.diagnostics.begin(), builder.diagnostics.end());
  return builder.root;
}

}  // namespace waybill::config

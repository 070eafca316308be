// Reader: section traversal and diagnostics.
#include "gateway/config/reader.hpp"

#include <algorithm>

#include "gateway/config/files.hpp"
#include "gateway/config/limits.hpp"

namespace waybill::config {
namespace {

std::vector<Diagnostic> take_sorted_diagnostics(ReaderContext& context) {
  auto diagnostics = std::move(context.diagnostics);
  std::ranges::sort(diagnostics, {}, [](const Diagnostic& diagnostic) {
    return std::tie(diagnostic.line, diagnostic.column, diagnostic.message);
  });
  if (diagnostics.size() > limits::max_config_diagnostics) {
    diagnostics.resize(limits::max_config_diagnostics);
    diagnostics.push_back({.message = "there are more problems", .remedy = "fix these, and check again"});
  }
  for (auto& diagnostic : diagnostics) diagnostic.file = context.file;
  return diagnostics;
}

}  // namespace

Reader::Reader(ReaderContext& context, const Element& node, std::string path, Position position)
    : context_(context), node_(node), path_(std::move(path)), position_(position) {}

Validated<boost::json::object> Reader::read(std::string_view text, ReaderContext& context,
                                            const SectionCallback& callback) {
  const auto root = parse_tree(text, context.diagnostics);
  boost::json::object canonical;
  if (root && root->kind != Element::Kind::null) {
    canonical = Reader(context, *root, "", root->position).read_child(*root, "", root->position, callback);
  } else if (context.diagnostics.empty()) {
    // Applied by accident, a truncated file would remove every partner.
    context.diagnostics.push_back({"", 1, 1, "the configuration is empty", "write {} if that is meant"});
  }
  if (context.diagnostics.empty()) return canonical;
  return std::unexpected(take_sorted_diagnostics(context));
}

Validated<boost::json::object> Reader::read(const std::filesystem::path& file, ReaderContext& context,
                                            const SectionCallback& callback) {
  context.file = file.string();
  const auto text = read_file(file, limits::max_trading_config_bytes);
  if (!text) {
    return std::unexpected(
        std::vector{Diagnostic{context.file, 0, 0, "cannot be read: " + text.error().message,
                               "check the path, or make one with `waybill init DIR`"}});
  }
  context.base_directory = std::filesystem::absolute(file).parent_path();
  return read(std::string_view(*text), context, callback);
}

boost::json::object Reader::read_child(const Element& node, std::string path, Position position,
                                       const SectionCallback& callback) {
  if (node.kind != Element::Kind::map && node.kind != Element::Kind::null) {
    report_error_at(
        node.position, path,
        node.kind == Element::Kind::list ? "expected keys, not a list" : "expected keys, not a single value",
        "write them as `key: value`, with a space after the colon");
    return {};
  }
  if (context_.diagnostics.size() > limits::max_config_diagnostics) return {};
  Reader inner(context_, node, std::move(path), position);
  callback(inner);
  if (inner.reports_unknown_keys_) inner.report_unknown_keys();
  return std::move(inner.canonical_);
}

const Element* Reader::consume_key(std::string_view key) {
  known_keys_.emplace(key);
  const auto entry = node_.entries.find(key);
  return entry == node_.entries.end() ? nullptr : entry->second.value.get();
}

const Element* Reader::consume_list(std::string_view key) {
  const auto* node = consume_key(key);
  if (node == nullptr || node->kind == Element::Kind::null) return nullptr;
  if (node->kind == Element::Kind::list) return node;
  report_error(key, "expected a list", "put it in [ ], or start each item with `- `");
  return nullptr;
}

bool Reader::read_section(std::string_view key, const SectionCallback& callback) {
  const auto* node = consume_key(key);
  if (node == nullptr || node->kind == Element::Kind::null) return false;
  auto inner = read_child(*node, get_key_path(key), node_.entries.find(key)->second.key_position, callback);
  if (!inner.empty()) canonical_[key] = std::move(inner);
  return node->kind == Element::Kind::map;
}

void Reader::read_list(std::string_view key, const SectionCallback& callback) {
  const auto* node = consume_list(key);
  if (node == nullptr || node->items.empty()) return;
  boost::json::array items;
  for (const auto& item : node->items) {
    items.emplace_back(read_child(*item, get_key_path(key) + '[' + std::to_string(items.size()) + ']',
                                  item->position, callback));
  }
  canonical_[key] = std::move(items);
}

void Reader::read_named_sections(std::string_view key, const Validator& name_validator,
                                 const NamedSectionCallback& callback) {
  read_section(key, [&](Reader& names_reader) {
    names_reader.ignore_unknown_keys();
    for (const auto& entry : names_reader.node_.entries) {
      const auto& name = entry.first;
      if (const auto valid = name_validator(name); !valid) names_reader.report_error(name, valid.error());
      names_reader.canonical_[name] =
          read_child(*entry.second.value, names_reader.get_key_path(name), entry.second.key_position,
                     [&](Reader& inner) { callback(name, inner); });
    }
  });
}

bool Reader::has_key(std::string_view key) const { return node_.entries.contains(key); }

bool Reader::has_section(std::string_view key) const {
  const auto entry = node_.entries.find(key);
  return entry != node_.entries.end() && entry->second.value->kind == Element::Kind::map;
}

bool Reader::has_list(std::string_view key) const {
  const auto entry = node_.entries.find(key);
  return entry != node_.entries.end() && entry->second.value->kind == Element::Kind::list;
}

StringList Reader::list_keys() const {
  StringList key_names;
  for (const auto& entry : node_.entries) key_names.push_back(entry.first);
  return key_names;
}

void Reader::require_key(std::string_view key, const std::string& remedy) {
  if (!has_key(key)) report_error("", '`' + std::string(key) + "` is missing", remedy);
}

std::string Reader::get_key_path(std::string_view key) const {
  return path_ + (path_.empty() ? "" : ".") + escape_unprintable(key.substr(0, limits::max_name_chars));
}

void Reader::report_error(std::string_view key, const std::string& message, const std::string& remedy) {
  const auto entry = node_.entries.find(key);
  if (entry == node_.entries.end()) return report_error_at(position_, path_, message, remedy);
  report_error_at(entry->second.key_position, get_key_path(key), message, remedy);
}

void Reader::report_error(std::string_view key, const Error& error) {
  const auto separator_index = error.message.rfind("; ");
  if (separator_index == std::string::npos)
    return report_error(key, error.message, "correct it as docs/configuration.md describes");
  report_error(key, error.message.substr(0, separator_index), error.message.substr(separator_index + 2));
}

void Reader::report_error_at(Position position, const std::string& path, const std::string& message,
                             const std::string& remedy) {
  if (context_.diagnostics.size() > limits::max_config_diagnostics) return;
  context_.diagnostics.push_back(
      {"", position.line, position.column, path.empty() ? message : path + ": " + message, remedy});
}

void Reader::report_unknown_keys() {
  for (const auto& [key, entry] : node_.entries) {
    if (known_keys_.contains(key) || context_.diagnostics.size() > limits::max_config_diagnostics) continue;
    const StringList valid_keys(known_keys_.begin(), known_keys_.end());
    const auto valid_keys_hint = "the keys here are " + join(valid_keys, ", ");
    const auto remedy = suggest_correction(key, valid_keys, valid_keys_hint);
    // In {password:abc} or {password: a,bc}, what YAML parses as a key is part of a secret.
    if (entry.value->kind == Element::Kind::null && remedy == valid_keys_hint) {
      report_error_at(entry.key_position, path_, "unknown key without a value",
                      "put a space after each colon, and quotation marks around a value with a comma");
    } else {
      report_error_at(entry.key_position, path_, "unknown key " + quote(key), remedy);
    }
  }
}

}  // namespace waybill::config

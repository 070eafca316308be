// Reader: parsing of values by type.
#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "gateway/config/files.hpp"
#include "gateway/config/limits.hpp"
#include "gateway/config/pki/encoding.hpp"
#include "gateway/config/reader.hpp"
#include "gateway/config/variables.hpp"

namespace waybill::config {
namespace {

constexpr std::string_view reference_prefix = "secret:";

// A key that was pasted without its PEM lines must not be shown as the name of a missing file.
std::string format_file_name_for_error(const std::filesystem::path& base_directory, const std::string& name) {
  constexpr std::size_t min_key_chars = 60;
  return name.contains('.') || name.size() < min_key_chars ? quote((base_directory / name).string())
                                                           : "the file";
}

// An editor shows a stored secret as its reference. A partly edited reference is no longer valid as one, and
// would otherwise be stored as the new secret.
bool is_edited_reference(std::string_view value, ReaderContext& context) {
  constexpr std::size_t fragment_chars = 12;
  if (context.is_stored_revision || context.secret_resolver == nullptr ||
      context.secret_resolver->known_secrets == nullptr)
    return false;
  const auto& known_secrets = *context.secret_resolver->known_secrets;
  if (is_secret_reference(value.substr(0, reference_prefix.size() + fragment_chars))) return true;
  const auto next_entry = known_secrets.lower_bound(value);
  if (value.starts_with(reference_prefix) && next_entry != known_secrets.end() &&
      next_entry->first.starts_with(value))
    return true;
  auto& fragments = context.reference_fragments;
  if (fragments.empty()) {
    for (const std::string_view reference : std::views::keys(known_secrets)) {
      for (std::size_t start = 0; start + fragment_chars <= reference.size(); ++start)
        fragments.insert(reference.substr(start, fragment_chars));
    }
  }
  for (std::size_t start = 0; start + fragment_chars <= value.size(); ++start) {
    if (fragments.contains(value.substr(start, fragment_chars))) return true;
  }
  return false;
}

}  // namespace

bool is_secret_reference(std::string_view text) {
  constexpr std::size_t min_digits = 8;
  return text.starts_with(reference_prefix) && text.size() >= reference_prefix.size() + min_digits &&
         text.find_first_not_of("0123456789abcdef", reference_prefix.size()) == std::string_view::npos;
}

std::optional<std::string> Reader::read_scalar(std::string_view key, const Element& node) {
  if (node.kind == Element::Kind::null) {
    report_error(key, "the value is missing",
                 "give one, in quotation marks if it starts with # or &, or remove the key");
  } else if (node.kind != Element::Kind::scalar) {
    report_error(key, "expected a single value", "put it in quotation marks if it starts with { or [");
  } else if (auto expanded = expand_variables(node.text, context_.base_directory.has_value())) {
    return *std::move(expanded);
  } else {
    report_error(key, expanded.error());
  }
  return std::nullopt;
}

std::optional<std::string> Reader::read_raw(std::string_view key) {
  const auto* node = consume_key(key);
  return node == nullptr ? std::nullopt : read_scalar(key, *node);
}

std::optional<std::string> Reader::validate_value(std::string_view key, std::string_view value,
                                                  const Validator& validator) {
  if (!is_printable(value)) {
    report_error(key, "the value has a line break, a control character or bytes that are not UTF-8",
                 "keep it on one line, and save the file as UTF-8");
    return std::nullopt;
  }
  auto canonical = validator ? validator(value) : std::string(value);
  if (canonical) return *std::move(canonical);
  report_error(key, canonical.error());
  return std::nullopt;
}

void Reader::write_canonical(std::string_view key, std::string_view value) {
  canonical_[key] = escape_variables(value);
}

bool Reader::read_string(std::string_view key, std::string& target, const Validator& validator) {
  auto value = read_raw(key);
  if (value) value = validate_value(key, trim(*value), validator);
  if (!value) return false;
  if (*value != target) write_canonical(key, *value);
  target = *std::move(value);
  return true;
}

bool Reader::read_string_set(std::string_view key, StringList& target, const Validator& validator) {
  const auto* node = consume_list(key);
  if (node == nullptr) return false;
  std::set<std::string> values;
  for (const auto& item : node->items) {
    auto value = read_scalar(key, *item);
    if (value) value = validate_value(key, trim(*value), validator);
    if (value) values.insert(*std::move(value));
  }
  if (std::ranges::equal(values, target)) return true;
  target.assign(values.begin(), values.end());
  auto& canonical_value = canonical_[key].emplace_array();
  for (const auto& value : values) canonical_value.emplace_back(escape_variables(value));
  return true;
}

std::optional<std::string> Reader::resolve_secret(std::string_view key, const std::string& reference) {
  if (context_.secret_resolver == nullptr) return reference;
  if (const auto* known_secrets = context_.secret_resolver->known_secrets;
      known_secrets != nullptr && known_secrets->contains(reference)) {
    return known_secrets->at(reference);
  }
  report_error(key, "this refers to a secret that the gateway does not hold",
               "give the secret itself, since references work only where they were exported");
  return std::nullopt;
}

void Reader::write_canonical_secret(std::string_view key, const std::string& secret) {
  if (context_.secret_resolver == nullptr) return write_canonical(key, secret);
  // A stored revision already contains its references.
  auto reference = context_.is_stored_revision ? node_.entries.find(key)->second.value->text
                                               : context_.secret_resolver->make_reference(secret);
  if (!reference.starts_with(reference_prefix)) reference.insert(0, reference_prefix);
  write_canonical(key, reference);
  context_.secrets.try_emplace(std::move(reference), secret);
}

bool Reader::read_secret(std::string_view key, std::string& target, const Validator& validator,
                         const std::function<bool(std::string_view)>& is_sensitive) {
  auto value = read_raw(key);
  const bool is_reference = value && is_secret_reference(*value);
  if (value && !is_reference && is_edited_reference(*value, context_)) {
    report_error(key, "the value contains part of the reference to a stored secret",
                 "replace the whole value with the new secret, or leave the reference unchanged");
    return false;
  }
  if (is_reference) value = resolve_secret(key, *value);
  if (value && (!is_reference || context_.secret_resolver != nullptr))
    value = validate_value(key, *value, validator);
  if (!value) return false;
  if (value->empty()) {
    report_error(key, "the value is empty",
                 "give one, and check any environment variable that it comes from");
    return false;
  }
  target = *std::move(value);
  if (is_reference || !is_sensitive || is_sensitive(target)) {
    write_canonical_secret(key, target);
  } else {
    write_canonical(key, target);
  }
  return true;
}

bool Reader::read_bool(std::string_view key, bool& target) {
  std::string literal = target ? "true" : "false";
  const auto validator = make_choice_validator(
      {"true", "false"}, {{"yes", "true"}, {"on", "true"}, {"no", "false"}, {"off", "false"}});
  if (!read_string(key, literal, validator)) return false;
  target = literal == "true";
  if (auto* canonical_value = canonical_.if_contains(key)) *canonical_value = target;
  return true;
}

bool Reader::read_integer(std::string_view key, std::int64_t& target, std::int64_t min_value,
                          std::int64_t max_value) {
  auto digits = std::to_string(target);
  const bool is_valid = read_string(key, digits, [&](std::string_view input) -> Result<std::string> {
    const auto number = parse_integer(input);
    if (number && *number >= min_value && *number <= max_value) return std::to_string(target = *number);
    return make_config_error(quote(input) + " is not allowed here",
                             fmt::format("give a whole number from {} to {}", min_value, max_value));
  });
  if (auto* canonical_value = canonical_.if_contains(key)) *canonical_value = target;
  return is_valid;
}

bool Reader::read_integer(std::string_view key, int& target, int min_value, int max_value) {
  std::int64_t wide_value = target;
  const bool is_valid = read_integer(key, wide_value, min_value, max_value);
  target = static_cast<int>(wide_value);
  return is_valid;
}

bool Reader::read_duration(std::string_view key, Duration& target, Duration min_value) {
  auto formatted = format_duration(target);
  return read_string(key, formatted, [&](std::string_view input) -> Result<std::string> {
    const auto length = WB_TRY(parse_duration(input));
    if (length < min_value)
      return make_config_error(quote(input) + " is too short", "give at least " + format_duration(min_value));
    return format_duration(target = length);
  });
}

bool Reader::read_time(std::string_view key, std::optional<Time>& target,
                       Time::duration default_time_of_day) {
  std::string formatted;
  return read_string(key, formatted, [&](std::string_view input) -> Result<std::string> {
    const auto time = WB_TRY(parse_time(input));
    const bool is_date_only = !input.contains(':');
    target = is_date_only ? time + default_time_of_day : Time(std::chrono::floor<Duration>(time));
    return is_date_only ? format_date(time) : format_time(time);
  });
}

bool Reader::read_path(std::string_view key, std::filesystem::path& target) {
  std::string name;
  return read_string(key, name, [&](std::string_view input) -> Result<std::string> {
    if (input.empty()) return make_config_error("the path is empty", "name a file or directory");
    target = context_.base_directory.value_or("") / input;
    return std::string(input);
  });
}

std::optional<std::string> Reader::read_file_contents(std::string_view key) {
  auto value = read_raw(key);
  if (!value || value->contains("-----BEGIN ") || trim(*value).starts_with('<')) return value;
  if (value->starts_with(base64_prefix)) {
    value = from_base64(std::string_view(*value).substr(base64_prefix.size()));
    if (!value) report_error(key, "this is not valid base64", "encode the file again");
    return value;
  }
  if (!context_.base_directory) {
    report_error(key, "the gateway reads no files for a configuration that is sent to it",
                 "use `waybill apply`, or give the contents in place of the name");
    return std::nullopt;
  }
  auto bytes = read_file(*context_.base_directory / *value, limits::max_config_file_bytes);
  if (bytes) return *std::move(bytes);
  report_error(key,
               "cannot read " + format_file_name_for_error(*context_.base_directory, *value) + ": " +
                   bytes.error().message,
               "check the path, which starts at this file's directory");
  return std::nullopt;
}

}  // namespace waybill::config

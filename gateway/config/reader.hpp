#pragma once

#include <boost/json/value.hpp>
#include <set>
#include <unordered_set>

#include "gateway/config/syntax/tree.hpp"
#include "gateway/config/trading_file.hpp"
#include "gateway/config/validators.hpp"

namespace waybill::config {

// Marks file contents that are inlined into a document instead of a file name.
inline constexpr std::string_view base64_prefix = "base64:";

bool is_secret_reference(std::string_view text);

// State that all readers of one document share.
struct ReaderContext {
  std::string file;
  // The base of relative paths. If unset, neither files nor environment variables are accessible.
  std::optional<std::filesystem::path> base_directory;
  // The certificates, keys and schemas of a stored revision are not validated again.
  bool is_stored_revision = false;
  // If null, secrets stay in the canonical document, and references are not checked.
  const SecretResolver* secret_resolver = nullptr;
  ExternalValidators checks;

  Secrets secrets;
  // Substrings of the resolver's references, indexed on first use.
  std::unordered_set<std::string_view> reference_fragments;
  // Certificates whose keys cannot be used for encryption.
  std::set<std::string> signing_only_certificates;
  std::vector<Diagnostic> diagnostics;
};

// Reads the keys of one section. Each read_* call sets `target` and returns true if `key` is present and
// valid, and writes the value to the canonical document unless `target` already had it. Keys that no call
// names are reported as unknown. Not thread-safe; it refers to the context and the syntax tree, and is valid
// only during its callback.
class Reader {
 public:
  using SectionCallback = std::function<void(Reader&)>;
  using NamedSectionCallback = std::function<void(const std::string& name, Reader&)>;

  // Both return the canonical document.
  static Validated<boost::json::object> read(std::string_view text, ReaderContext& context,
                                             const SectionCallback& callback);
  static Validated<boost::json::object> read(const std::filesystem::path& file, ReaderContext& context,
                                             const SectionCallback& callback);

  // Without a validator, any single line is accepted.
  bool read_string(std::string_view key, std::string& target, const Validator& validator = {});
  // Sorts the values and removes duplicates.
  bool read_string_set(std::string_view key, StringList& target, const Validator& validator);
  // The validator's errors must not contain the value. If `is_sensitive` returns false, the value is stored
  // as plain text.
  bool read_secret(std::string_view key, std::string& target, const Validator& validator = {},
                   const std::function<bool(std::string_view)>& is_sensitive = {});
  bool read_bool(std::string_view key, bool& target);
  bool read_integer(std::string_view key, std::int64_t& target, std::int64_t min_value,
                    std::int64_t max_value);
  bool read_integer(std::string_view key, int& target, int min_value, int max_value);
  bool read_duration(std::string_view key, Duration& target, Duration min_value = Duration(1));
  // A date without a time means midnight UTC plus `default_time_of_day`.
  bool read_time(std::string_view key, std::optional<Time>& target, Time::duration default_time_of_day = {});
  bool read_path(std::string_view key, std::filesystem::path& target);

  template <typename Enum>
  bool read_enum(std::string_view key, Enum& target,
                 const Validator& validator = make_choice_validator(list_enum_choices<Enum>())) {
    std::string enum_name(to_string(target));
    if (!read_string(key, enum_name, validator)) return false;
    target = *parse_enum<Enum>(enum_name);
    return true;
  }

  bool read_section(std::string_view key, const SectionCallback& callback);
  // A list of sections.
  void read_list(std::string_view key, const SectionCallback& callback);
  // A map of sections with user-defined names.
  void read_named_sections(std::string_view key, const Validator& name_validator,
                           const NamedSectionCallback& callback);

  // These do not write to the canonical document; write_canonical() and write_canonical_secret() do.
  std::optional<std::string> read_raw(std::string_view key);
  // The contents of the file that `key` names, or the inline value if it is PEM, XML or `base64:`.
  std::optional<std::string> read_file_contents(std::string_view key);
  // Returns the secret for `reference`; without a resolver, the reference itself.
  std::optional<std::string> resolve_secret(std::string_view key, const std::string& reference);
  void write_canonical(std::string_view key, std::string_view value);
  void write_canonical_secret(std::string_view key, const std::string& secret);

  bool has_key(std::string_view key) const;
  bool has_section(std::string_view key) const;
  bool has_list(std::string_view key) const;
  StringList list_keys() const;
  // Reports the key if it is missing.
  void require_key(std::string_view key, const std::string& remedy);
  // Reports at the key, or at this section if the key is empty or absent.
  void report_error(std::string_view key, const std::string& message, const std::string& remedy);
  void report_error(std::string_view key, const Error& error);
  // Marks conditionally read keys as known.
  void allow_keys(const StringList& key_names) { known_keys_.insert(key_names.begin(), key_names.end()); }
  // For when an earlier error makes it impossible to tell which keys are valid.
  void ignore_unknown_keys() { reports_unknown_keys_ = false; }

  ReaderContext& get_context() const { return context_; }

 private:
  Reader(ReaderContext& context, const Element& node, std::string path, Position position);

  boost::json::object read_child(const Element& node, std::string path, Position position,
                                 const SectionCallback& callback);
  const Element* consume_key(std::string_view key);
  const Element* consume_list(std::string_view key);
  std::optional<std::string> read_scalar(std::string_view key, const Element& node);
  std::optional<std::string> validate_value(std::string_view key, std::string_view value,
                                            const Validator& validator);
  std::string get_key_path(std::string_view key) const;
  void report_error_at(Position position, const std::string& path, const std::string& message,
                       const std::string& remedy);
  void report_unknown_keys();

  ReaderContext& context_;
  const Element& node_;
  std::string path_;
  Position position_;
  std::set<std::string, std::less<>> known_keys_;
  bool reports_unknown_keys_ = true;
  boost::json::object canonical_;
};

}  // namespace waybill::config

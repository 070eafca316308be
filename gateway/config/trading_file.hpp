#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "gateway/config/diagnostic.hpp"
#include "gateway/model/trading_config.hpp"

// Reads, exports and compares trading configurations (trading.yaml).
namespace waybill::config {

// Secrets keyed by reference.
using Secrets = std::map<std::string, std::string, std::less<>>;

struct ExternalValidators {
  // Validators that other modules implement.
  std::function<Status(std::string_view xsd)> validate_schema;
  // Returns an OpenPGP key file in its stored form: armored, and without a password. If `is_host`, it must be
  // a secret key.
  std::function<Result<std::string>(std::string_view file, const std::string& password, bool is_host)>
      load_pgp_key;
};

// A valid configuration, with its canonical document: defaults left out, files read in, secrets replaced by
// references. Revisions are stored, exported and compared in that form.
struct TradingDocument {
  TradingConfig trading;
  std::string json;
  // The secrets that `json` refers to.
  Secrets secrets;
};

struct SecretResolver {
  // Deterministic; the reference reveals nothing about the secret.
  std::function<std::string(std::string_view secret)> make_reference;
  // The secrets to which references in the text can resolve.
  const Secrets* known_secrets = nullptr;
};

// For the command line: validates a file, reading the files and the environment that it names. Returns it
// as one JSON text with the secrets in it, for read_trading(). References to secrets pass unchecked.
Validated<std::string> bundle_trading(const std::filesystem::path& file, const ExternalValidators& checks);

// For the gateway: validates YAML or JSON, without access to files or environment variables.
Validated<TradingDocument> read_trading(std::string_view text, const SecretResolver& secret_resolver,
                                        const ExternalValidators& checks);

// A stored revision. Its certificates and keys were checked when it was applied, and are not parsed again.
Validated<TradingDocument> restore_trading(std::string_view json, const Secrets& secrets);

// A canonical document as YAML that can be applied again.
std::string format_trading_yaml(std::string_view json);

// The comment that starts an export. Its digest tells `apply` which changes the file already includes.
std::string make_export_header(std::string_view document_digest);
// Empty if the file has no such comment.
std::string read_export_digest(const std::filesystem::path& file);

// One line for each difference between two canonical documents, starting with +, - or ~.
std::vector<std::string> diff_trading(std::string_view old_json, std::string_view new_json);

// The lines of diff_trading(current, next) that overwrite a change from `baseline` to `current`.
std::vector<std::string> find_overwritten_changes(std::string_view baseline, std::string_view current,
                                                  std::string_view next);

}  // namespace waybill::config

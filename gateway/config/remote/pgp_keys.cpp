#include "gateway/config/remote/remote.hpp"
#include "gateway/config/remote/remote_endpoint.hpp"

namespace waybill::config {
namespace {

std::string read_pgp_key(Reader& reader, bool is_host) {
  reader.require_key(
      "key", is_host ? "name the file of `gpg --export-secret-keys`" : "name the file of `gpg --export`");
  const auto password = is_host ? reader.read_raw("password").value_or("") : "";
  const auto load = [&](std::string_view file) -> Result<std::string> {
    const auto& check = reader.get_context().checks.load_pgp_key;
    return check ? check(file, password, is_host) : std::string(file);
  };
  if (is_host) return read_secret_file(reader, "key", load);
  const auto file = reader.read_file_contents("key");
  if (!file) return "";
  const auto key = load(*file);
  if (key) {
    reader.write_canonical("key", *key);
  } else {
    reader.report_error("key", key.error());
  }
  return key.value_or("");
}

}  // namespace

void read_pgp_keys(Reader& reader, Party& party, bool is_host) {
  PgpKeys pgp;
  reader.read_list("pgp_keys",
                   [&](Reader& key_reader) { pgp.keys.push_back(read_pgp_key(key_reader, is_host)); });
  if (!pgp.keys.empty()) party.pgp = std::make_shared<PgpKeys>(std::move(pgp));
}

void require_pgp_key(Reader& reader, std::string_view key, const Party* party) {
  if (party == nullptr || party->pgp) return;
  reader.report_error(key, quote(party->name) + " has no OpenPGP key", "add one to its `pgp_keys`");
}

}  // namespace waybill::config

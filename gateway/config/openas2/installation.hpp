#pragma once

#include "gateway/config/openas2/import.hpp"
#include "gateway/config/pki/key_store.hpp"

// Internal to the importer: the contents of an OpenAS2 configuration directory, with placeholders expanded.
namespace waybill::config::openas2 {

// One direction between two AS2 ids.
struct Partnership {
  std::string name;
  // The attributes of each party's <partner>, overridden by those of <sender> or <receiver>.
  Fields sender;
  Fields receiver;
  Fields attributes;
  // It has an enabled directory poller, so its sender is a local host.
  bool is_polled = false;
};

struct Installation {
  std::filesystem::path home;
  Fields properties;
  std::vector<Fields> partners;
  std::vector<Partnership> partnerships;
  KeyStore keys;
};

Result<Installation> read_installation(const ImportOptions& options);
Result<KeyStore> read_key_store(const std::filesystem::path& file, const std::string& password);

}  // namespace waybill::config::openas2

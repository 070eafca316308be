#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace waybill {

// The names of the hosts, or of the partners, that were ever renamed or that reuse the name of one that was.
// Stored state refers to a party by a storage name, which never changes, so a rename rewrites no row. The
// storage name of a party without an entry is its name.
struct NameHistory {
  // By storage name: the party's names, the latest last. An entry outlives its party.
  std::map<std::string, std::vector<std::string>, std::less<>> entries;

  std::string get_name(std::string_view storage_name) const {
    const auto entry = entries.find(storage_name);
    return entry == entries.end() ? std::string(storage_name) : entry->second.back();
  }
};

}  // namespace waybill

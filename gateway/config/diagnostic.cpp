#include "gateway/config/diagnostic.hpp"

#include "gateway/base/strings.hpp"
#include "gateway/config/diagnostic_json.hpp"

namespace waybill::config {

std::string Diagnostic::format() const {
  std::string location = escape_unprintable(file);
  if (line > 0)
    location += (file.empty() ? "line " : ":") + std::to_string(line) + ':' + std::to_string(column);
  return (location.empty() ? "" : location + ": ") + message + (remedy.empty() ? "" : "; " + remedy);
}

boost::json::array diagnostics_to_json(const std::vector<Diagnostic>& diagnostics) {
  boost::json::array list;
  for (const auto& diagnostic : diagnostics) {
    list.push_back(boost::json::object{{"file", escape_unprintable(diagnostic.file)},
                                       {"line", diagnostic.line},
                                       {"column", diagnostic.column},
                                       {"message", escape_unprintable(diagnostic.message)},
                                       {"remedy", escape_unprintable(diagnostic.remedy)}});
  }
  return list;
}

}  // namespace waybill::config

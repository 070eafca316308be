#include "gateway/base/fields.hpp"

#include "gateway/base/strings.hpp"

namespace waybill {

std::optional<std::string_view> Fields::find(std::string_view name) const {
  for (const auto& [key, value] : fields_) {
    if (iequals(key, name)) return value;
  }
  return std::nullopt;
}

void Fields::set(std::string_view name, std::string value) {
  erase(name);
  add(std::string(name), std::move(value));
}

void Fields::set_unless_empty(std::string_view name, std::string value) {
  if (!value.empty()) set(name, std::move(value));
}

void Fields::set_all(const Fields& other) {
  for (const auto& [name, value] : other) set(name, value);
}

void Fields::erase(std::string_view name) {
  std::erase_if(fields_, [&](const Field& field) { return iequals(field.first, name); });
}

}  // namespace waybill

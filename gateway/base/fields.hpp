#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waybill {

// An ordered list of name-value pairs with case-insensitive lookup: message fields, headers or query
// parameters.
class Fields {
 public:
  using Field = std::pair<std::string, std::string>;

  Fields() = default;
  Fields(std::initializer_list<Field> fields) : fields_(fields) {}

  // The first value for `name`. The view is valid until the next modification.
  std::optional<std::string_view> find(std::string_view name) const;
  // Returns an empty string if `name` is absent.
  std::string get(std::string_view name) const { return std::string(find(name).value_or("")); }

  void add(std::string name, std::string value) { fields_.emplace_back(std::move(name), std::move(value)); }
  // Replaces all values for `name`.
  void set(std::string_view name, std::string value);
  void set_unless_empty(std::string_view name, std::string value);
  void set_all(const Fields& other);
  void erase(std::string_view name);

  auto begin() const { return fields_.begin(); }
  auto end() const { return fields_.end(); }
  bool empty() const { return fields_.empty(); }
  std::size_t size() const { return fields_.size(); }
  bool operator==(const Fields&) const = default;

 private:
  std::vector<Field> fields_;
};

}  // namespace waybill

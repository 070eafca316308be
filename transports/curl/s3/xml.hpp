#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace waybill::curl {

// An element of an S3 XML response.
struct XmlElement {
  // `name` is empty if `text` is not XML.
  static XmlElement parse(std::string_view text);
  // The text of the first child of that name, or an empty string.
  std::string operator[](std::string_view child) const;

  std::string name;
  std::string text;
  std::vector<XmlElement> children;
};

}  // namespace waybill::curl

#include "transports/curl/s3/xml.hpp"

#include <libxml/parser.h>

#include <algorithm>

#include "transports/curl/pool.hpp"

namespace waybill::curl {
namespace {

// libxml2 bounds the depth.
// NOLINTNEXTLINE(misc-no-recursion)
XmlElement convert_xml_node(const xmlNode& node) {
  XmlElement element{reinterpret_cast<const char*>(node.name)};
  for (const auto* child = node.children; child != nullptr; child = child->next) {
    if (child->type == XML_ELEMENT_NODE) element.children.push_back(convert_xml_node(*child));
    if (child->type == XML_TEXT_NODE) element.text += reinterpret_cast<const char*>(child->content);
  }
  return element;
}

}  // namespace

XmlElement XmlElement::parse(std::string_view text) {
  static std::once_flag once;
  std::call_once(once, xmlInitParser);
  // A slow response is padded with white space, to keep its connection alive.
  text.remove_prefix(std::min(text.find('<'), text.size()));
  const std::unique_ptr<xmlDoc, Deleter<xmlFreeDoc>> document(
      xmlReadMemory(text.data(), static_cast<int>(text.size()), nullptr, nullptr,
                    XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_NOERROR | XML_PARSE_NOWARNING));
  const auto* root = document ? xmlDocGetRootElement(document.get()) : nullptr;
  return root == nullptr ? XmlElement() : convert_xml_node(*root);
}

std::string XmlElement::operator[](std::string_view child) const {
  const auto found = std::ranges::find(children, child, &XmlElement::name);
  return found == children.end() ? "" : found->text;
}

}  // namespace waybill::curl

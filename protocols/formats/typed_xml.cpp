#include <libxml/parser.h>
#include <libxml/tree.h>

#include <algorithm>
#include <memory>

#include "gateway/base/strings.hpp"
#include "protocols/formats/limits.hpp"
#include "protocols/formats/opaque.hpp"
#include "protocols/formats/typed.hpp"
#include "protocols/formats/xml_names.hpp"

namespace waybill::formats {
namespace {

constexpr const char* types_namespace = "http://schemas.microsoft.com/TibcoRendezvous/Types";
constexpr const char* instance_namespace = "http://www.w3.org/2001/XMLSchema-instance";

template <typename T>
using XmlPtr = std::unique_ptr<T, void (*)(T*)>;

const xmlChar* as_xml_chars(const char* text) { return reinterpret_cast<const xmlChar*>(text); }

std::string adopt_xml_string(xmlChar* text) {
  const XmlPtr<void> owner(text, xmlFree);
  return text ? reinterpret_cast<const char*>(text) : "";
}

std::string escape_xml(const std::string& text) {
  return adopt_xml_string(xmlEncodeSpecialChars(nullptr, as_xml_chars(text.c_str())));
}

std::string make_namespace_uri(std::string_view listening_subject) {
  std::vector<std::string> elements;
  for (const auto element : split(listening_subject, '.')) {
    elements.emplace_back(element == ">" ? "GTWILDCARD" : element == "*" ? "STARWILDCARD" : element);
  }
  return std::string(types_namespace) + '/' + join(elements, ".");
}

// Serializes each child element as a separate document, with the namespaces that it inherits.
std::string serialize_children(xmlNode* element) {
  std::string text;
  for (auto* child = xmlFirstElementChild(element); child; child = xmlNextElementSibling(child)) {
    const XmlPtr<xmlDoc> child_document(xmlNewDoc(nullptr), xmlFreeDoc);
    xmlDocSetRootElement(child_document.get(), xmlDocCopyNode(child, child_document.get(), 1));
    const XmlPtr<xmlBuffer> buffer(xmlBufferCreate(), xmlBufferFree);
    xmlBufferSetAllocationScheme(buffer.get(), XML_BUFFER_ALLOC_DOUBLEIT);
    xmlNodeDump(buffer.get(), child_document.get(), xmlDocGetRootElement(child_document.get()), 0, 0);
    text += reinterpret_cast<const char*>(xmlBufferContent(buffer.get()));
  }
  return text;
}

bool exceeds_depth(xmlNode* element, std::size_t max_depth) {
  for (auto* child = xmlFirstElementChild(element); child; child = xmlNextElementSibling(child)) {
    if (max_depth == 0 || exceeds_depth(child, max_depth - 1)) return true;
  }
  return false;
}

Result<TypedValue> read_element(xmlNode* element, std::string_view payload_field) {
  TypedValue field{from_element_name(reinterpret_cast<const char*>(element->name))};
  const auto qualified_type =
      adopt_xml_string(xmlGetNsProp(element, as_xml_chars("type"), as_xml_chars(instance_namespace)));
  const auto type = qualified_type.substr(qualified_type.find(':') + 1);
  const bool has_children = xmlFirstElementChild(element) != nullptr;
  const bool is_root = element->parent->type == XML_DOCUMENT_NODE;
  if (type == "rawxml" || (type.empty() && has_children && !is_root && field.name == payload_field)) {
    field.type = TypedValue::Type::xml;
    field.value = has_children ? serialize_children(element) : adopt_xml_string(xmlNodeGetContent(element));
  } else if (has_children || type == "message") {
    field.type = type.starts_with("arrayOf") ? TypedValue::Type::list : TypedValue::Type::nested;
    for (auto* child = xmlFirstElementChild(element); child; child = xmlNextElementSibling(child)) {
      auto member = WB_TRY(read_element(child, payload_field));
      field.members.push_back(std::move(member));
    }
  } else if (type == "base64Binary") {
    auto bytes = decode_opaque(adopt_xml_string(xmlNodeGetContent(element)));
    if (!bytes)
      return fail(Code::bad_request, "the base64Binary field " + quote(field.name) + " is not base64");
    field.type = TypedValue::Type::opaque;
    field.value = *std::move(bytes);
  } else {
    field.value = adopt_xml_string(xmlNodeGetContent(element));
    if (!type.empty() && type != "string") field.value = std::string(trim(field.value));
  }
  return field;
}

// Stops at a DOCTYPE, so that no entity is ever declared.
void reject_doctype(void* context, const xmlChar*, const xmlChar*, const xmlChar*) {
  auto* parser = static_cast<xmlParserCtxt*>(context);
  *static_cast<std::string*>(parser->_private) = "it has a DOCTYPE, which is not allowed";
  xmlStopParser(parser);
}

Result<XmlPtr<xmlDoc>> parse_document(std::string_view text) {
  [[maybe_unused]] static const bool initialised = (xmlInitParser(), true);
  if (trim(text).empty()) return fail(Code::bad_request, "the xml message is empty");
  if (std::cmp_greater(std::ranges::count(text, '<'), limits::max_formatted_value_count)) {
    return fail(Code::too_large, "the xml message has more than " +
                                     std::to_string(limits::max_formatted_value_count) + " tags");
  }
  const XmlPtr<xmlParserCtxt> parser(xmlNewParserCtxt(), xmlFreeParserCtxt);
  std::string error_text;
  parser->_private = &error_text;
  parser->sax->internalSubset = reject_doctype;
  parser->sax->serror = [](void* context, auto* error) {
    auto& first_error = *static_cast<std::string*>(static_cast<xmlParserCtxt*>(context)->_private);
    if (!first_error.empty() || error->level != XML_ERR_FATAL || !error->message) return;
    first_error = "line " + std::to_string(error->line) + ": " + escape_unprintable(trim(error->message));
  };
  XmlPtr<xmlDoc> document(xmlCtxtReadMemory(parser.get(), text.data(), static_cast<int>(text.size()), nullptr,
                                            nullptr, XML_PARSE_NONET | XML_PARSE_HUGE),
                          xmlFreeDoc);
  if (!document || !error_text.empty())
    return fail(Code::bad_request, "the xml message cannot be read: " + error_text);
  return document;
}

}  // namespace

std::string write_xml(const TypedValue& root, std::string_view listening_subject) {
  const auto root_name = "ns:" + to_element_name(root.name);
  auto text = '<' + root_name + " xmlns:ns=\"" + escape_xml(make_namespace_uri(listening_subject)) +
              "\" xmlns:tibrv=\"" + types_namespace +
              "\" xmlns:xsd=\"http://www.w3.org/2001/XMLSchema\" xmlns:xsi=\"" + instance_namespace + "\">";
  for (const auto& field : root.members) {
    const auto name = to_element_name(field.name);
    const bool is_opaque = field.type == TypedValue::Type::opaque;
    text += '<' + name + (is_opaque ? R"( xsi:type="xsd:base64Binary">)" : R"( xsi:type="xsd:string">)");
    text += is_opaque ? encode_opaque(field.value) : escape_xml(field.value);
    text += "</" + name + '>';
  }
  return text + "</" + root_name + '>';
}

Result<TypedValue> read_xml(std::string_view text, std::string_view payload_field) {
  const auto document = WB_TRY(parse_document(text));
  auto* root = xmlDocGetRootElement(document.get());
  if (exceeds_depth(root, limits::max_formatted_depth)) {
    return fail(Code::too_large, "the xml message is nested more than " +
                                     std::to_string(limits::max_formatted_depth) + " deep");
  }
  return read_element(root, payload_field);
}

}  // namespace waybill::formats

#include "gateway/config/openas2/installation.hpp"

#include <fmt/core.h>
#include <libxml/parser.h>

#include <algorithm>

#include "gateway/base/limits.hpp"
#include "gateway/config/validators.hpp"

namespace waybill::config::openas2 {
namespace {

using Path = std::filesystem::path;

struct XmlElement {
  std::string name;
  Fields attributes;
  std::vector<XmlElement> children;
  long line = 0;
};

const char* to_c_string(const xmlChar* text) {
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

XmlElement convert_xml_node(xmlNode* node) {
  XmlElement element{.name = to_c_string(node->name), .line = xmlGetLineNo(node)};
  for (const auto* attribute = node->properties; attribute != nullptr; attribute = attribute->next) {
    const std::unique_ptr<xmlChar, xmlFreeFunc> value(xmlNodeListGetString(node->doc, attribute->children, 1),
                                                      xmlFree);
    element.attributes.set(to_lowercase(to_c_string(attribute->name)), to_c_string(value.get()));
  }
  for (auto* child = xmlFirstElementChild(node); child != nullptr; child = xmlNextElementSibling(child))
    element.children.push_back(convert_xml_node(child));
  return element;
}

std::unexpected<Error> make_file_error(const Path& file, long line, std::string_view reason) {
  return fail(Code::configuration,
              fmt::format("{}{}: {}", escape_unprintable(file.string()),
                          line > 0 ? fmt::format(":{}", line) : "", escape_unprintable(trim(reason))));
}

Result<XmlElement> read_xml(const Path& file) {
  const auto bytes = read_file(file, limits::max_trading_config_bytes);
  if (!bytes) return make_file_error(file, 0, bytes.error().message);
  struct {
    long line = 0;
    std::string reason;
  } first_error;
  // The error parameter is const only in some versions of libxml2.
  xmlSetStructuredErrorFunc(&first_error, [](void* user_data, auto* error) {
    auto& [line, reason] = *static_cast<decltype(first_error)*>(user_data);
    if (error->level < XML_ERR_FATAL || !reason.empty() || error->message == nullptr) return;
    line = error->line;
    reason = split(error->message, '\n').front();
  });
  const std::unique_ptr<xmlDoc, void (*)(xmlDoc*)> document(
      xmlReadMemory(bytes->data(), static_cast<int>(bytes->size()), nullptr, nullptr,
                    XML_PARSE_NONET | XML_PARSE_BIG_LINES),
      xmlFreeDoc);
  xmlSetStructuredErrorFunc(nullptr, nullptr);
  if (!document)
    return make_file_error(file, first_error.line,
                           first_error.reason.empty() ? "it is not XML" : first_error.reason);
  return convert_xml_node(xmlDocGetRootElement(document.get()));
}

// Expands %home%, $properties.NAME$ and $attribute.NAME$. Unknown placeholders are left unchanged.
std::string expand_placeholders(std::string text, const Installation& installation,
                                const Fields& attributes = {}) {
  // Values can refer to each other, possibly in a cycle.
  constexpr int max_replacements = 32;
  int replacement_count = 0;
  for (auto position = text.find_first_of("$%");
       position != std::string::npos && replacement_count < max_replacements;) {
    const auto end = text.find(text[position], position + 1);
    const auto name = end == std::string::npos ? "" : text.substr(position + 1, end - position - 1);
    const auto key = name.substr(name.find('.') + 1);
    const auto value = name == "home" ? std::optional<std::string_view>(installation.home.native())
                       : name.starts_with("properties.") ? installation.properties.find(key)
                       : name.starts_with("attribute.")  ? attributes.find(key)
                                                         : std::nullopt;
    if (value) {
      text.replace(position, end - position + 1, *value);
      ++replacement_count;
    }
    position = text.find_first_of("$%", value ? position : position + 1);
  }
  return text;
}

struct SourceFiles {
  Path partnerships;
  Path keys;
  std::string password;
};

Result<SourceFiles> read_config(Installation& installation) {
  const auto& home = installation.home;
  SourceFiles sources{home / "partnerships.xml", home / "as2_certs.p12"};
  if (std::error_code ignored_error; !exists(home / "config.xml", ignored_error)) return sources;
  const auto config = WB_TRY(read_xml(home / "config.xml"));
  for (const auto& element : config.children) {
    if (element.name == "properties") installation.properties = element.attributes;
  }
  // A directory that was copied from another server still contains that server's paths.
  const auto resolve_file = [&](const XmlElement& element) {
    const auto configured_path = home / expand_placeholders(element.attributes.get("filename"), installation);
    std::error_code ignored_error;
    return exists(configured_path, ignored_error) ? configured_path : home / configured_path.filename();
  };
  for (const auto& element : config.children) {
    if (element.name == "partnerships" && !element.attributes.find("filename"))
      return make_file_error(home / "config.xml", element.line,
                             "the partnerships are not in a file; only partnerships.xml can be read");
    if (element.name == "partnerships") sources.partnerships = resolve_file(element);
    if (element.name != "certificates" ||
        element.attributes.find("identifier").value_or("as2_certs") != "as2_certs")
      continue;
    sources.keys = resolve_file(element);
    sources.password = expand_placeholders(element.attributes.get("password"), installation);
  }
  for (const auto& [name, value] : Fields(installation.properties))
    installation.properties.set(name, expand_placeholders(value, installation));
  return sources;
}

Result<Partnership> read_partnership(const XmlElement& element, const std::map<std::string, Fields>& partners,
                                     const Installation& installation) {
  Partnership partnership{element.attributes.get("name")};
  Fields raw_attributes;
  for (const auto& child : element.children) {
    const auto name = child.attributes.get("name");
    if (child.name == "attribute") raw_attributes.set(name, child.attributes.get("value"));
    if (child.name == "pollerConfig")
      partnership.is_polled = iequals(child.attributes.get("enabled"), "true");
    if (child.name != "sender" && child.name != "receiver") continue;
    if (!name.empty() && !partners.contains(name))
      return fail(Code::configuration, fmt::format("the {} {} is no <partner>", child.name, quote(name)));
    auto& party_attributes = child.name == "sender" ? partnership.sender : partnership.receiver;
    if (!name.empty()) party_attributes = partners.at(name);
    party_attributes.set_all(child.attributes);
  }
  if (partnership.sender.get("as2_id").empty() || partnership.receiver.get("as2_id").empty())
    return fail(Code::configuration, "this partnership needs a sender and a receiver, each with an as2_id");
  for (const auto& [name, value] : raw_attributes)
    partnership.attributes.add(name, expand_placeholders(value, installation, raw_attributes));
  return partnership;
}

Status read_partnerships(const Path& file, Installation& installation) {
  const auto root = WB_TRY(read_xml(file));
  std::map<std::string, Fields> partners;
  for (const auto& element : root.children) {
    if (element.name != "partner") continue;
    if (!partners.emplace(element.attributes.get("name"), element.attributes).second)
      return make_file_error(file, element.line, "there is a <partner> of this name already");
    installation.partners.push_back(element.attributes);
  }
  for (const auto& element : root.children) {
    if (element.name != "partnership") continue;
    auto partnership = read_partnership(element, partners, installation);
    if (!partnership) return make_file_error(file, element.line, partnership.error().message);
    installation.partnerships.push_back(std::move(*partnership));
  }
  if (installation.partnerships.empty()) return make_file_error(file, 0, "it has no <partnership>");
  return {};
}

}  // namespace

Result<KeyStore> read_key_store(const Path& file, const std::string& password) {
  const auto bytes = read_file(file, limits::max_trading_config_bytes);
  auto store = bytes ? parse_key_store(*bytes, password) : std::unexpected(bytes.error());
  if (!store)
    return fail(store.error().code, escape_unprintable(file.string()) + ": " + store.error().message);
  return store;
}

Result<Installation> read_installation(const ImportOptions& options) {
  std::error_code ignored_error;
  const auto config_directory = options.directory / "config";
  Installation installation{absolute(
      is_directory(config_directory, ignored_error) ? config_directory : options.directory, ignored_error)};
  const auto sources = WB_TRY(read_config(installation));
  WB_TRY(read_partnerships(sources.partnerships, installation));
  auto keys =
      read_key_store(options.key_store.value_or(sources.keys), options.password.value_or(sources.password));
  if (!keys) {
    return make_config_error(keys.error().message, keys.error().code == Code::unauthenticated
                                                       ? "give it with --password, or in OPENAS2_PASSWORD"
                                                       : "name the store with --keystore");
  }
  installation.keys = std::move(*keys);
  return installation;
}

}  // namespace waybill::config::openas2

#include "protocols/edi/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json.hpp>
#include <charconv>

namespace waybill::edi {
namespace {

namespace json = boost::json;

std::string encode_list_json(const auto& items, const auto& encode_item) {
  std::string text = "[";
  for (const auto& item : items) text += (text.size() > 1 ? "," : "") + encode_item(item);
  return text + ']';
}

std::string encode_repeat_json(const Element::Components& components) {
  return components.size() == 1 ? encode_json_string(components.front())
                                : encode_list_json(components, encode_json_string);
}

std::string encode_element_json(const Element& element) {
  if (element.repeats.size() == 1) return encode_repeat_json(element.repeats.front());
  return R"({"repeats":)" + encode_list_json(element.repeats, encode_repeat_json) + '}';
}

Result<std::string> read_text(const json::value& value) {
  if (value.is_null()) return "";
  if (const auto* text = value.if_string()) return std::string(*text);
  return fail(Code::edi_envelope,
              quote(json::serialize(value)) + " is not a string; write numbers in quotation marks too");
}

Result<Element::Components> read_repeat(const json::value& value) {
  Element::Components components;
  if (const auto* list = value.if_array()) {
    for (const auto& item : *list) components.push_back(WB_TRY(read_text(item)));
  } else {
    components.push_back(WB_TRY(read_text(value)));
  }
  if (components.empty()) components.emplace_back();
  return components;
}

Result<Element> read_hex(std::string_view hex) {
  std::string bytes;
  for (; !hex.empty(); hex.remove_prefix(2)) {
    unsigned char byte = 0;
    if (hex.size() < 2 || std::from_chars(hex.begin(), hex.begin() + 2, byte, 16).ptr != hex.begin() + 2)
      return fail(Code::edi_envelope, "hex must be pairs of hexadecimal digits");
    bytes += static_cast<char>(byte);
  }
  return Element(std::move(bytes));
}

const json::value* find_member(const json::value& value, std::string_view name) {
  return value.is_object() ? value.get_object().if_contains(name) : nullptr;
}

Result<Element> read_element(const json::value& value) {
  if (const auto* hex = find_member(value, "hex")) return read_hex(WB_TRY(read_text(*hex)));
  const auto* repeats = find_member(value, "repeats");
  if (repeats == nullptr || !repeats->is_array()) return Element::from_components(WB_TRY(read_repeat(value)));
  Element element;
  if (!repeats->get_array().empty()) element.repeats.clear();
  for (const auto& repeat : repeats->get_array()) element.repeats.push_back(WB_TRY(read_repeat(repeat)));
  return element;
}

}  // namespace

std::string encode_json_string(std::string_view bytes) {
  std::string without_controls(bytes);
  std::erase_if(without_controls, [](unsigned char c) { return c < ' ' || c == 0x7f; });
  if (is_printable(without_controls)) return json::serialize(json::string_view(bytes));
  std::string utf8;
  for (const unsigned char c : bytes) {
    if (c >= 0x80) utf8 += static_cast<char>(0xc0 | c >> 6);
    utf8 += static_cast<char>(c >= 0x80 ? c & 0xbf : c);
  }
  return json::serialize(json::string_view(utf8));
}

std::string encode_segment_json(const SegmentValues& segment) {
  return encode_list_json(segment, encode_element_json);
}

Status read_json_segments(std::string_view text, const std::function<Status(SegmentValues)>& handle_segment) {
  json::monotonic_resource memory;
  boost::system::error_code error;
  const auto document = json::parse(text, error, &memory);
  if (error) return fail(Code::edi_envelope, "it is not valid JSON: " + error.message());
  const auto* segments = document.is_array() ? &document : find_member(document, "segments");
  constexpr const char* format_hint =
      R"(write it like {"segments": [["ST", "850"], ["BEG", "00", "SA", "PO-1"]]})";
  if (segments == nullptr || !segments->is_array())
    return fail(Code::edi_envelope, fmt::format("the JSON has no list of segments; {}", format_hint));
  for (const auto& segment : segments->get_array()) {
    if (!segment.is_array() || segment.get_array().empty())
      return fail(Code::edi_envelope,
                  fmt::format("a segment is a list that starts with its tag; {}", format_hint));
    SegmentValues values;
    for (const auto& element : segment.get_array()) values.push_back(WB_TRY(read_element(element)));
    WB_TRY(handle_segment(std::move(values)));
  }
  return {};
}

}  // namespace waybill::edi

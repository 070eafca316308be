#include "protocols/edi/segment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace waybill::edi {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view get_delimited_item(std::string_view text, int index, char separator, char release) {
  std::size_t start = 0;
  for (std::size_t offset = 0; separator != 0 && offset < text.size(); ++offset) {
    if (release != 0 && text[offset] == release) {
      ++offset;
    } else if (text[offset] == separator) {
      if (index-- == 0) return text.substr(start, offset - start);
      start = offset + 1;
    }
  }
  return index == 0 ? text.substr(start) : std::string_view();
}

std::string remove_release_characters(std::string_view text, char release) {
  if (release == 0 || !text.contains(release)) return std::string(text);
  std::string unescaped_text;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (text[offset] == release && offset + 1 < text.size()) ++offset;
    unescaped_text += text[offset];
  }
  return unescaped_text;
}

bool is_blank(const Element& element) {
  return std::ranges::all_of(element.repeats, [](const auto& components) {
    return std::ranges::all_of(components, &std::string::empty);
  });
}

// Returns a description of the error, or an empty string on success.
std::string write_value(std::string& out, std::string_view value, const Delimiters& delimiters) {
  for (std::size_t offset = 0; offset < value.size(); ++offset) {
    const char c = value[offset];
    if (c == '\r' || c == '\n') return "a line break";
    const bool is_special =
        c != 0 && (c == delimiters.element || c == delimiters.component || c == delimiters.repetition ||
                   c == delimiters.release || value.substr(offset).starts_with(delimiters.terminator));
    if (is_special && delimiters.release == 0) return "the delimiter " + quote(value.substr(offset, 1));
    if (is_special) out += delimiters.release;
    out += c;
  }
  return "";
}

std::string write_element(std::string& out, const Element& element, const Delimiters& delimiters) {
  if (element.repeats.size() > 1 && delimiters.repetition == 0) return "repeats, and this version has none";
  for (const auto& repeat : element.repeats) {
    if (&repeat != element.repeats.data()) out += delimiters.repetition;
    std::span components(repeat);
    while (!components.empty() && components.back().empty())
      components = components.first(components.size() - 1);
    for (const auto& component : components) {
      if (&component != components.data()) out += delimiters.component;
      if (auto error_text = write_value(out, component, delimiters); !error_text.empty())
        return fmt::format("{} in {}", error_text, quote(component));
    }
  }
  return "";
}

}  // namespace

Element Element::from_components(Components components) {
  Element element;
  element.repeats.front() = std::move(components);
  return element;
}

std::string_view Segment::get_tag() const {
  // EDIFACT allows a tag to have components, which number its nesting.
  std::size_t size = 0;
  while (size < text.size() && text[size] != delimiters->element && text[size] != delimiters->component)
    ++size;
  return text.substr(0, size);
}

std::string_view Segment::get_raw_element(int element) const {
  return get_delimited_item(text, element, delimiters->element, delimiters->release);
}

std::string Segment::get_component(int element, int component) const {
  const auto release = delimiters->release;
  const auto first = get_delimited_item(get_raw_element(element), 0, delimiters->repetition, release);
  return remove_release_characters(
      trim(get_delimited_item(first, component - 1, delimiters->component, release)), release);
}

std::string Segment::get_element(int element) const {
  return remove_release_characters(trim(get_raw_element(element)), delimiters->release);
}

SegmentValues Segment::get_values() const {
  SegmentValues values(1);
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    auto& repeats = values.back().repeats;
    const auto is_delimiter = [&](char delimiter) { return delimiter != 0 && text[offset] == delimiter; };
    if (is_delimiter(delimiters->element)) {
      values.emplace_back();
    } else if (is_delimiter(delimiters->repetition)) {
      repeats.emplace_back(1);
    } else if (is_delimiter(delimiters->component)) {
      repeats.back().emplace_back();
    } else {
      if (is_delimiter(delimiters->release) && offset + 1 < text.size()) ++offset;
      repeats.back().back() += text[offset];
    }
  }
  return values;
}

bool is_tag(std::string_view text) {
  if (text.size() < 2 || text.size() > 3) return false;
  const auto is_tag_character = [](char c) { return (c >= 'A' && c <= 'Z') || is_digit(c); };
  return is_tag_character(text[0]) && is_tag_character(text[1]) && is_tag_character(text.back());
}

Status write_segment(std::string& out, const SegmentValues& values, const Delimiters& delimiters) {
  auto count = values.size();
  while (count > 1 && is_blank(values[count - 1])) --count;
  for (std::size_t index = 0; index < count; ++index) {
    if (index > 0) out += delimiters.element;
    if (const auto error_text = write_element(out, values[index], delimiters); !error_text.empty())
      return fail(Code::edi_envelope,
                  fmt::format("{}{:02} has {}", values.front().get_first_value(), index, error_text));
  }
  out += delimiters.terminator;
  return {};
}

std::string_view normalize_control_number(std::string_view control_number) {
  if (!std::ranges::all_of(control_number, is_digit)) return control_number;
  while (control_number.size() > 1 && control_number.front() == '0') control_number.remove_prefix(1);
  return control_number;
}

bool is_same_control_number(std::string_view a, std::string_view b) {
  return normalize_control_number(a) == normalize_control_number(b);
}

}  // namespace waybill::edi

#pragma once

#include "gateway/model/edi_settings.hpp"

namespace waybill::edi {

// One data element, as its repeats and their components. Nearly all have one of each.
struct Element {
  using Components = std::vector<std::string>;

  Element(std::string value = "") : repeats{{std::move(value)}} {}
  Element(const char* value) : Element(std::string(value)) {}
  static Element from_components(Components components);

  const std::string& get_first_value() const { return repeats.front().front(); }
  bool operator==(const Element&) const = default;

  std::vector<Components> repeats;
};

// A segment's tag and then its elements, without release characters.
using SegmentValues = std::vector<Element>;

// A non-owning view of a scanned segment, without its terminator and without line breaks.
struct Segment {
  std::string_view text;
  const Delimiters* delimiters = nullptr;

  std::string_view get_tag() const;
  // The tag is element 0. An absent element is empty.
  std::string_view get_raw_element(int element) const;
  // Trimmed, and without release characters. Components count from 1.
  std::string get_component(int element, int component = 1) const;
  // As get_component(), for an element that has no components.
  std::string get_element(int element) const;
  SegmentValues get_values() const;
};

bool is_tag(std::string_view text);

// Appends the segment and its terminator, omitting trailing empty values. A delimiter in the data is escaped
// with the release character, or rejected if `delimiters` has none.
Status write_segment(std::string& out, const SegmentValues& values, const Delimiters& delimiters);

// Compares two control numbers, numerically if both are numeric.
bool is_same_control_number(std::string_view a, std::string_view b);
// Strips the leading zeros of a numeric control number.
std::string_view normalize_control_number(std::string_view control_number);

}  // namespace waybill::edi

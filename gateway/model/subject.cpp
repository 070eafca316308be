#include "gateway/model/subject.hpp"

#include <algorithm>

#include "gateway/base/limits.hpp"

namespace waybill {
namespace {

std::size_t count_characters(std::string_view utf8) {
  return static_cast<std::size_t>(std::ranges::count_if(utf8, [](char c) { return (c & 0xc0) != 0x80; }));
}

}  // namespace

Status check_pattern(std::string_view pattern) {
  const auto reject = [&](const std::string& reason) {
    return fail(Code::bad_request, "the subject " + quote(pattern) + " " + reason);
  };
  if (count_characters(pattern) > limits::max_subject_chars) {
    return reject("is longer than " + std::to_string(limits::max_subject_chars) + " characters");
  }
  if (!is_printable(pattern) || pattern.contains(' ')) return reject("has a space or a control character");
  const auto elements = split(pattern, '.');
  for (const auto& element : elements) {
    if (element.empty()) return reject("has an empty element");
    if (count_characters(element) > limits::max_subject_element_chars) {
      return reject("has an element longer than " + std::to_string(limits::max_subject_element_chars) +
                    " characters");
    }
    if (element.size() > 1 && element.find_first_of("*>") != std::string_view::npos) {
      return reject("has a wildcard inside an element; * and > stand alone between dots");
    }
    if (element == ">" && &element != &elements.back()) return reject("has > before its end");
  }
  return {};
}

Status check_subject(std::string_view subject) {
  if (subject.find_first_of("*>") != std::string_view::npos) {
    return fail(Code::bad_request,
                "the subject " + quote(subject) + " has a wildcard; only listeners may use them");
  }
  return check_pattern(subject);
}

bool matches_pattern(std::string_view pattern, std::string_view subject) {
  SubjectIndex index;
  index.add(pattern, 0);
  return !index.match(subject).empty();
}

void SubjectIndex::add(std::string_view pattern, std::int64_t value) {
  auto* node = this;
  for (const auto element : split(pattern, '.')) {
    auto& child = node->children_[std::string(element)];
    if (!child) child = std::make_unique<SubjectIndex>();
    node = child.get();
  }
  node->values_.push_back(value);
}

std::vector<std::int64_t> SubjectIndex::match(std::string_view subject) const {
  std::vector<std::int64_t> matched_values;
  collect_matches(split(subject, '.'), 0, matched_values);
  return matched_values;
}

void SubjectIndex::collect_matches(const std::vector<std::string_view>& elements, std::size_t index,
                                   std::vector<std::int64_t>& matched_values) const {
  if (index == elements.size()) {
    matched_values.insert(matched_values.end(), values_.begin(), values_.end());
    return;
  }
  const auto visit_child = [&](std::string_view element, std::size_t next_index) {
    const auto child = children_.find(element);
    if (child != children_.end()) child->second->collect_matches(elements, next_index, matched_values);
  };
  visit_child(elements[index], index + 1);
  visit_child("*", index + 1);
  visit_child(">", elements.size());
}

std::string Installation::subject(std::string_view standard, Suffix suffix) const {
  return (subject_prefix_ + std::string(standard) + '.').append(to_string(suffix));
}

std::optional<Installation::Address> Installation::parse(std::string_view subject) const {
  if (!owns_subject(subject)) return std::nullopt;
  subject.remove_prefix(subject_prefix_.size());
  const auto dot = subject.find('.');
  const auto suffix_text = subject.substr(dot + 1);
  const auto suffix = parse_enum<Suffix>(suffix_text);
  if (dot == std::string_view::npos || !suffix || to_string(*suffix) != suffix_text) return std::nullopt;
  return Address{std::string(subject.substr(0, dot)), *suffix};
}

}  // namespace waybill

#include "protocols/edi/interchange_builder.hpp"

#include <fmt/core.h>

#include <ranges>

#include "protocols/edi/character_set.hpp"
#include "protocols/edi/detection.hpp"
#include "protocols/edi/json.hpp"
#include "protocols/edi/limits.hpp"

namespace waybill::edi {
namespace {

std::unexpected<Error> make_envelope_error(std::string message) {
  return fail(Code::edi_envelope, std::move(message));
}

// X12 declares no character set.
Status encode_segment(SegmentValues& segment, std::string_view character_set) {
  if (character_set.empty()) return {};
  for (auto& element : segment) {
    for (auto& repeat : element.repeats) {
      for (auto& value : repeat) WB_TRY(encode_value(value, character_set));
    }
  }
  return {};
}

}  // namespace

std::string find_implementation_guide(Source& sets, const Syntax& syntax) {
  if (!syntax.traits.requires_groups) return "";
  constexpr std::size_t max_prefix_bytes = 256;
  Scanner scanner(sets);
  // In both EDI and JSON, it is an alphanumeric token shortly after the tag.
  const auto prefix = scanner.peek(max_prefix_bytes).substr(0, max_prefix_bytes);
  std::vector<std::string> tokens(1);
  for (const char c : prefix.substr(std::min(prefix.find(syntax.traits.set.open), prefix.size()))) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      tokens.back() += c;
    } else if (!tokens.back().empty()) {
      tokens.emplace_back();
    }
  }
  constexpr std::size_t release_digits = 6;
  for (const auto& token : tokens | std::views::drop(2) | std::views::take(2)) {
    if (token.size() > release_digits && token[release_digits] == 'X' &&
        parse_integer(token.substr(0, release_digits)))
      return token;
  }
  return "";
}

Status InterchangeBuilder::add_sets(const Blob& sets) {
  const auto source = sets.open();
  Scanner scanner(*source);
  WB_TRY(check_encoding(scanner));
  const auto initial_set_count = writer_.get_set_count();
  const auto prefix = scanner.peek(1);
  auto status =
      prefix.starts_with('{') || prefix.starts_with('[') ? add_json(scanner, sets) : add_edi(scanner);
  if (status && writer_.get_set_count() == initial_set_count) return make_envelope_error("it holds no set");
  if (!status && segment_count_ > 0)
    status.error().message +=
        fmt::format(" (set {}, segment {})", writer_.get_set_count() - initial_set_count, segment_count_);
  return status;
}

Status InterchangeBuilder::add_edi(Scanner& scanner) {
  const auto& tags = syntax_.traits.set;
  scanner.has_binary_segments = syntax_.traits.has_binary_segments;
  WB_TRY(syntax_.detect_unenveloped_delimiters(scanner, writer_.get_interchange_header().delimiters));
  while (scanner.next()) {
    const auto segment = scanner.get_segment();
    if (scanner.has_binary_data() && segment_count_ > 0) {
      ++segment_count_;
      WB_TRY(writer_.add_binary_segment(segment.get_values(), [&](Sink& sink) -> Status {
        if (scanner.read_binary_data(&sink)) return {};
        return scanner.get_status()
                   ? make_envelope_error("the binary data is not as long as its segment says")
                   : scanner.get_status();
      }));
      continue;
    }
    // A wrong count may mean that segments were lost in transit.
    if (segment.get_tag() == tags.close && segment_count_ > 0 &&
        parse_integer(segment.get_element(1)) != segment_count_ + 1) {
      return make_envelope_error(fmt::format("the count of segments in {}01 says {}, and is {}", tags.close,
                                             quote(segment.get_element(1)), segment_count_ + 1));
    }
    WB_TRY(add_segment(segment.get_values()));
  }
  WB_TRY(scanner.get_status());
  if (scanner.is_truncated()) return make_envelope_error("it ends within a segment");
  return segment_count_ > 0 ? make_envelope_error(fmt::format("the {} is missing", tags.close)) : Status();
}

// Truncated JSON fails to parse, so its trailers are optional and their values are ignored.
Status InterchangeBuilder::add_json(Scanner& scanner, const Blob& sets) {
  if (sets.size() > limits::max_edi_json_bytes) {
    return fail(Code::too_large, fmt::format("sets in JSON are limited to {} MiB; publish larger ones as EDI",
                                             limits::max_edi_json_bytes / limits::mib));
  }
  const auto text = WB_TRY(sets.read(limits::max_edi_json_bytes));
  WB_TRY(read_json_segments(std::string_view(text).substr(scanner.get_offset()),
                            [this](SegmentValues segment) { return add_json_segment(std::move(segment)); }));
  return segment_count_ > 0 ? add_segment({std::string(syntax_.traits.set.close)}) : Status();
}

Status InterchangeBuilder::add_json_segment(SegmentValues segment) {
  const auto tag = segment.front().get_first_value();
  const auto& tags = syntax_.traits.set;
  if (tag == tags.open && segment_count_ > 0) WB_TRY(add_segment({std::string(tags.close)}));
  if (syntax_.traits.has_binary_segments && (tag == "BIN" || tag == "BDS") && segment_count_ > 0) {
    if (segment.size() != (tag == "BIN" ? 3U : 4U))
      return make_envelope_error(tag + " must end with a length and its data");
    const auto data = segment.back().get_first_value();
    segment.pop_back();
    segment.back() = std::to_string(data.size());
    ++segment_count_;
    return writer_.add_binary_segment(segment, [&](Sink& sink) { return sink.write(data); });
  }
  return add_segment(std::move(segment));
}

Status InterchangeBuilder::add_segment(SegmentValues segment) {
  WB_TRY(encode_segment(segment, writer_.get_interchange_header().character_set));
  const auto& traits = syntax_.traits;
  const auto& tag = segment.front().get_first_value();
  if (segment_count_++ == 0) {
    if (tag == traits.set.open) return begin_set(segment);
    segment_count_ = 0;
    return make_envelope_error(
        fmt::format("a set starts with {}, and here is {}", traits.set.open, quote(tag)));
  }
  if (tag == traits.set.close) {
    segment_count_ = 0;
    return writer_.end_set();
  }
  if (!is_tag(tag)) return make_envelope_error(quote(tag) + " is not a segment's tag");
  for (const auto& tags : {traits.interchange, traits.group, traits.set}) {
    if (tag == tags.open || tag == tags.close) return make_envelope_error(tag + " cannot stand within a set");
  }
  return writer_.add_segment(segment);
}

Status InterchangeBuilder::begin_set(const SegmentValues& header) {
  const auto& delimiters = writer_.get_interchange_header().delimiters;
  std::string text;
  WB_TRY(write_segment(text, header, delimiters));
  text.resize(text.size() - delimiters.terminator.size());
  TransactionSet set;
  syntax_.parse_header(set, {text, &delimiters});
  if (set.type.empty())
    return make_envelope_error(fmt::format("{} does not name the set's type", syntax_.traits.set.open));
  const auto group =
      WB_TRY(syntax_.make_group_header(set, settings_, writer_.get_interchange_header(), group_version_));
  if (group != writer_.get_group_header()) WB_TRY(writer_.begin_group(*group));
  return writer_.begin_set(header);
}

}  // namespace waybill::edi

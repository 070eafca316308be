#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "protocols/edi/detection.hpp"
#include "protocols/edi/limits.hpp"
#include "protocols/edi/syntax.hpp"

namespace waybill::edi {
namespace {

// Enough to recognize a header, even if it is wrapped across lines.
constexpr std::size_t header_prefix_bytes = 16;

std::string peek_header_prefix(Scanner& scanner) {
  return remove_line_breaks(scanner.peek(header_prefix_bytes).substr(0, header_prefix_bytes));
}

// Returns the size of the longest identifier.
std::size_t get_identifier_bytes(const Interchange& interchange) {
  return std::max(interchange.control_number.size(), interchange.version.size());
}

std::size_t get_identifier_bytes(const Group& group) {
  return std::max({group.control_number.size(), group.functional_id.size(), group.version.size()});
}

std::size_t get_identifier_bytes(const TransactionSet& set) {
  return std::max({set.control_number.size(), set.type.size(), set.version.size()});
}

// Continues after a syntax error, so that one invalid set does not hide the valid ones.
class EnvelopeParser {
 public:
  EnvelopeParser(Source& source, const Syntax& syntax)
      : scanner_(source), syntax_(syntax), traits_(syntax.traits) {
    scanner_.has_binary_segments = traits_.has_binary_segments;
  }

  Result<EnvelopeTree> parse() {
    while (open_interchange()) {
      while (interchange_ != nullptr && status_ && scanner_.next()) handle_segment(scanner_.get_segment());
      if (interchange_ == nullptr) continue;
      // An apparently unterminated segment may be the next interchange, with a different terminator.
      if (scanner_.is_truncated() && syntax_.is_interchange_start(scanner_.get_segment().text))
        scanner_.unread_segment();
      close_unterminated_interchange();
    }
    WB_TRY(scanner_.get_status());
    WB_TRY(status_);
    return std::move(tree_);
  }

 private:
  bool open_interchange() {
    const auto prefix = peek_header_prefix(scanner_);
    if (!status_ || !scanner_.get_status() || (prefix.empty() && !tree_.interchanges.empty())) return false;
    const auto offset = scanner_.get_offset();
    const auto stop_with_error = [&](SyntaxErrorCode error_code, std::string_view tag, std::string message) {
      if (!tree_.interchanges.empty()) message += "; the rest of the file is not read";
      tree_.errors.push_back(
          {error_code, std::string(tag), 0, std::move(message), segment_count_ + 1, 0, offset});
      return false;
    };
    const auto header = traits_.interchange.open;
    if (!syntax_.is_interchange_start(prefix)) {
      if (const auto encoding_status = check_encoding(scanner_); !encoding_status)
        return stop_with_error(SyntaxErrorCode::not_edi, "", encoding_status.error().message);
      return stop_with_error(SyntaxErrorCode::not_edi, "",
                             fmt::format("an {} interchange starts with {}, and here is {}", traits_.name,
                                         header, prefix.empty() ? "nothing" : quote(prefix)));
    }
    auto advice = syntax_.detect_delimiters(scanner_);
    if (!advice) return stop_with_error(SyntaxErrorCode::header, header, advice.error().message);
    if (!scanner_.next() || scanner_.get_segment().get_tag() != header)
      return stop_with_error(SyntaxErrorCode::header, header, fmt::format("there is no complete {}", header));
    ++segment_count_;
    increment_counter(group_count_, limits::max_edi_group_count, "interchanges and groups");
    interchange_ = &tree_.interchanges.emplace_back();
    interchange_->delimiters = scanner_.delimiters;
    interchange_->service_string_advice = std::move(*advice);
    interchange_->header = open_envelope(*interchange_);
    interchange_->offset = offset;
    return true;
  }

  void handle_segment(const Segment& segment) {
    ++segment_count_;
    ++position_in_set_;
    const auto tag = segment.get_tag();
    // Fast path: nearly every segment is set content, which two letters distinguish from an envelope segment.
    const bool is_content = set_ != nullptr && is_tag(tag) && !may_be_envelope(tag);
    if (is_content || !handle_envelope_segment(segment, tag)) handle_content_segment(segment, tag);
  }

  bool may_be_envelope(std::string_view tag) const {
    const auto has_same_prefix = [&](std::string_view other) {
      return tag[0] == other[0] && tag[1] == other[1];
    };
    const auto matches_tags = [&](const EnvelopeTags& tags) {
      return has_same_prefix(tags.open) || has_same_prefix(tags.close);
    };
    return matches_tags(traits_.set) || matches_tags(traits_.group) || matches_tags(traits_.interchange);
  }

  bool handle_envelope_segment(const Segment& segment, std::string_view tag) {
    if (tag == traits_.set.open) {
      open_set();
    } else if (tag == traits_.set.close && set_ != nullptr) {
      close_envelope(*std::exchange(set_, nullptr), position_in_set_, "segments");
    } else if (tag == traits_.group.open) {
      open_group();
    } else if (tag == traits_.group.close && is_in_explicit_group()) {
      close_unterminated_set();
      group_->declared_set_count = parse_integer(segment.get_element(1));
      close_envelope(*group_, std::ssize(group_->sets), "sets");
      group_ = nullptr;
    } else if (tag == traits_.interchange.close) {
      close_interchange();
    } else if (syntax_.is_interchange_start(segment.text)) {
      close_unterminated_interchange();
      --segment_count_;
      scanner_.unread_segment();
    } else {
      return false;
    }
    return true;
  }

  void handle_content_segment(const Segment& segment, std::string_view tag) {
    Envelope& enclosing = set_ != nullptr          ? *set_
                          : is_in_explicit_group() ? *group_
                                                   : static_cast<Envelope&>(*interchange_);
    if (!is_tag(tag)) {
      add_error(enclosing, {SyntaxErrorCode::bad_tag, std::string(tag.substr(0, 8)), 0,
                            quote(tag) + " is not a segment's tag"});
    } else if (set_ == nullptr && group_ == nullptr && std::ranges::count(traits_.ungrouped_tags, tag) > 0) {
      increment_counter(set_count_, limits::max_edi_set_count, "sets");
      interchange_->ungrouped_segments.emplace_back(segment.text.substr(0, limits::max_edi_header_bytes));
    } else if (set_ == nullptr) {
      add_error(enclosing, {SyntaxErrorCode::misplaced, std::string(tag), 0,
                            fmt::format("{} stands outside any set", tag)});
    }
    // If a line break splits the tag, the scanner has not recognized the binary segment.
    const bool is_binary_segment = traits_.has_binary_segments && (tag == "BIN" || tag == "BDS");
    if (!is_binary_segment && !scanner_.has_binary_data()) return;
    const std::string name(tag);
    const int element = name == "BIN" ? 1 : 2;
    const auto length = segment.get_element(element);
    if (scanner_.has_binary_data() && scanner_.read_binary_data()) return;
    add_error(enclosing, {SyntaxErrorCode::binary_length, name, element,
                          fmt::format("{}{:02} says {}, which is not the length of its data", name, element,
                                      quote(length))});
  }

  void open_set() {
    close_unterminated_set();
    if (group_ == nullptr) {
      if (traits_.requires_groups || !interchange_->groups.empty())
        report_misplaced_segment(traits_.set.open, "outside any group");
      increment_counter(group_count_, limits::max_edi_group_count, "interchanges and groups");
      group_ = &interchange_->groups.emplace_back();
    }
    increment_counter(set_count_, limits::max_edi_set_count, "sets");
    position_in_set_ = 1;
    set_ = &group_->sets.emplace_back();
    open_envelope(*set_);
    if (group_->sets.size() == 1) set_control_numbers_ = std::unordered_set<std::string>();
    if (set_control_numbers_.emplace(normalize_control_number(set_->control_number)).second) return;
    add_error(*set_,
              {SyntaxErrorCode::duplicate, std::string(traits_.set.open), traits_.set_control_element,
               fmt::format("the control number {} in {}{:02} is also that of an earlier set",
                           quote(set_->control_number), traits_.set.open, traits_.set_control_element)});
  }

  void open_group() {
    if (group_ != nullptr && !is_in_explicit_group())
      report_misplaced_segment(traits_.group.open, "after sets that have no group");
    close_unterminated_group();
    increment_counter(group_count_, limits::max_edi_group_count, "interchanges and groups");
    group_ = &interchange_->groups.emplace_back();
    group_->header = open_envelope(*group_);
  }

  void close_interchange() {
    close_unterminated_group();
    const auto& groups = interchange_->groups;
    const bool counts_sets = !traits_.requires_groups && groups.size() == 1 && groups.front().header.empty();
    close_envelope(*interchange_, counts_sets ? std::ssize(groups.front().sets) : std::ssize(groups),
                   counts_sets ? "sets" : "groups");
    interchange_ = nullptr;
  }

  // Returns the header.
  template <typename Level>
  std::string_view open_envelope(Level& level) {
    auto header = scanner_.get_segment();
    level.offset = scanner_.get_segment_offset();
    if (header.text.size() > limits::max_edi_header_bytes) {
      header.text = header.text.substr(0, limits::max_edi_header_bytes);
      add_error(level, {SyntaxErrorCode::header, std::string(header.get_tag()), 0,
                        "it is far longer than any real header"});
    }
    for (auto& error : syntax_.parse_header(level, header)) add_error(level, std::move(error));
    if (get_identifier_bytes(level) > limits::max_edi_identifier_bytes) {
      add_error(level, {SyntaxErrorCode::header, std::string(header.get_tag()), 0,
                        fmt::format("a control number, type or version in {} is longer than {} bytes",
                                    header.get_tag(), limits::max_edi_identifier_bytes)});
    }
    return header.text;
  }

  // Every trailer has a count and then its header's control number.
  void close_envelope(Envelope& envelope, std::int64_t actual_count, std::string_view item_name) {
    const auto trailer = scanner_.get_segment();
    const auto tag = trailer.get_tag();
    envelope.size = scanner_.get_offset() - envelope.offset;
    if (const auto declared_count = trailer.get_element(1); parse_integer(declared_count) != actual_count) {
      add_error(envelope, {SyntaxErrorCode::count, std::string(tag), 1,
                           fmt::format("the count of {} in {}01 says {}, and is {}", item_name, tag,
                                       parse_integer(declared_count) ? declared_count : quote(declared_count),
                                       actual_count)});
    }
    if (const auto control_number = trailer.get_element(2);
        !is_same_control_number(control_number, envelope.control_number)) {
      add_error(envelope, {SyntaxErrorCode::control_mismatch, std::string(tag), 2,
                           fmt::format("the control number in {}02 is {}, and does not match the header's {}",
                                       tag, quote(control_number), quote(envelope.control_number))});
    }
  }

  void close_unterminated(Envelope& envelope, const EnvelopeTags& tags) {
    envelope.size = scanner_.get_offset() - envelope.offset;
    add_error(envelope, {SyntaxErrorCode::trailer_missing, std::string(tags.close), 0,
                         fmt::format("the {} of {} {} is missing{}", tags.close, tags.open,
                                     quote(envelope.control_number),
                                     scanner_.is_truncated() ? "; the file ends within a segment" : "")});
  }

  void close_unterminated_set() {
    if (set_ != nullptr) close_unterminated(*set_, traits_.set);
    set_ = nullptr;
  }

  void close_unterminated_group() {
    close_unterminated_set();
    if (is_in_explicit_group()) close_unterminated(*group_, traits_.group);
    group_ = nullptr;
  }

  void close_unterminated_interchange() {
    close_unterminated_group();
    close_unterminated(*std::exchange(interchange_, nullptr), traits_.interchange);
  }

  void report_misplaced_segment(std::string_view tag, std::string_view location) {
    add_error(*interchange_,
              {SyntaxErrorCode::misplaced, std::string(tag), 0, fmt::format("{} stands {}", tag, location)});
  }

  void add_error(Envelope& envelope, SyntaxError error) {
    if (envelope.errors.size() == limits::max_edi_errors_per_envelope) return;
    increment_counter(error_count_, limits::max_edi_error_count, "faults");
    error.segment_number = segment_count_;
    error.position_in_set = position_in_set_;
    error.offset = scanner_.get_segment_offset();
    envelope.errors.push_back(std::move(error));
  }

  void increment_counter(std::size_t& counter, std::size_t max_count, std::string_view item_name) {
    if (++counter > max_count)
      status_ = fail(Code::too_large,
                     fmt::format("the file has more than the limit of {} {}", max_count, item_name));
  }

  bool is_in_explicit_group() const { return group_ != nullptr && !group_->header.empty(); }

  Scanner scanner_;
  const Syntax& syntax_;
  const Syntax::Traits& traits_;
  EnvelopeTree tree_;
  Status status_;
  // The envelopes that are open, or null.
  Interchange* interchange_ = nullptr;
  Group* group_ = nullptr;
  TransactionSet* set_ = nullptr;
  // Of the open group.
  std::unordered_set<std::string> set_control_numbers_;
  std::int64_t segment_count_ = 0;
  std::int64_t position_in_set_ = 0;
  std::size_t set_count_ = 0;
  std::size_t group_count_ = 0;
  std::size_t error_count_ = 0;
};

}  // namespace

Result<EnvelopeTree> parse_envelopes(Source& source, const Syntax& syntax) {
  return EnvelopeParser(source, syntax).parse();
}

}  // namespace waybill::edi

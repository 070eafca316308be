#pragma once

#include <span>

#include "protocols/edi/ack_report.hpp"
#include "protocols/edi/envelope.hpp"
#include "protocols/edi/scanner.hpp"

namespace waybill::edi {

// The header values of an outbound interchange.
struct InterchangeHeader {
  EdiIdentity sender;
  EdiIdentity receiver;
  std::string version;
  // EDIFACT's syntax identifier.
  std::string character_set;
  Delimiters delimiters;
  bool is_test = false;
  bool requests_acknowledgment = false;
  Time time;
  // Of the interchange and of its first group. wrap_control_number() is applied when they are written.
  std::int64_t control_number = 1;
  std::int64_t group_control_number = 1;
};

struct GroupHeader {
  std::string functional_id;
  std::string sender;
  std::string receiver;
  std::string version;

  bool operator==(const GroupHeader&) const = default;
};

// An acknowledgment interchange that must be sent for a received interchange.
struct PendingAck {
  // "997", "999", "TA1" or "CONTRL"
  std::string type;
  // The number of group control numbers that it consumes.
  std::int64_t group_count = 0;
};

struct EnvelopeTags {
  std::string_view open;
  std::string_view close;
};

// The interface to everything in which X12 and EDIFACT differ. Implementations are immutable singletons.
class Syntax : public NonCopyable {
 public:
  struct Traits {
    std::string_view name;
    EnvelopeTags interchange;
    EnvelopeTags group;
    EnvelopeTags set;
    int set_control_element = 0;
    int set_control_digits = 0;
    bool requires_groups = false;
    bool has_binary_segments = false;
    // The segments that may occur in an interchange outside its groups.
    std::vector<std::string_view> ungrouped_tags;
    std::vector<std::string_view> acknowledgment_types;
    std::vector<KeyRule> key_rules;
  };

  explicit Syntax(Traits syntax_traits) : traits(std::move(syntax_traits)) {}

  // `prefix` has no line breaks.
  virtual bool is_interchange_start(std::string_view prefix) const = 0;
  virtual bool is_unenveloped_set_start(std::string_view prefix) const = 0;
  // Sets the scanner's delimiters, and positions it before the header. Returns the UNA that it skipped, if
  // any.
  virtual Result<std::string> detect_delimiters(Scanner& scanner) const = 0;
  // The same for unenveloped sets, which cannot declare all their delimiters.
  virtual Status detect_unenveloped_delimiters(Scanner& scanner,
                                               const Delimiters& agreed_delimiters) const = 0;
  // Each overload stores the values of `header` in the envelope, and returns its syntax errors.
  virtual SyntaxErrors parse_header(Interchange& interchange, const Segment& header) const = 0;
  virtual SyntaxErrors parse_header(Group& group, const Segment& header) const = 0;
  virtual SyntaxErrors parse_header(TransactionSet& set, const Segment& header) const = 0;

  // Returns the version, delimiters and flags for sets of `group_version` under `settings`.
  virtual InterchangeHeader make_interchange_header(const EdiSettings& settings,
                                                    std::string_view group_version,
                                                    std::string_view version) const = 0;
  // Returns nullopt if such sets require no group.
  virtual Result<std::optional<GroupHeader>> make_group_header(const TransactionSet& set,
                                                               const EdiSettings& settings,
                                                               const InterchangeHeader& interchange_header,
                                                               const std::string& version) const = 0;
  virtual std::string format_control_number(std::int64_t number) const = 0;
  virtual Result<std::string> format_interchange_header(
      const InterchangeHeader& interchange_header) const = 0;
  virtual SegmentValues build_group_segment(const GroupHeader& group,
                                            const InterchangeHeader& interchange_header,
                                            const std::string& control_number) const = 0;

  virtual std::vector<PendingAck> list_pending_acks(const Interchange& received, AckMode mode) const = 0;
  // The time and the control numbers come from `header_template`, and all other values from `received`.
  virtual Status write_acknowledgment(const PendingAck& pending_ack, const Interchange& received,
                                      const InterchangeHeader& header_template, Sink& sink) const = 0;
  // Adds the next segment of a partner's acknowledgment to `reports`.
  virtual void parse_ack_segment(const Segment& segment, AckReports& reports) const = 0;

  bool is_acknowledgment(const TransactionSet& set) const;
  // Whether `interchange` contains at least one acknowledgment and no other set.
  bool contains_only_acks(const Interchange& interchange) const;

  const Traits traits;
};

// Reads the whole file, and checks its envelopes. Fails only if it is unreadable or over a limit.
Result<EnvelopeTree> parse_envelopes(Source& source, const Syntax& syntax);

// Wraps `number` into the range 1 to 999,999,999.
std::int64_t wrap_control_number(std::int64_t number);
// "20270601" and "1230", UTC.
std::string format_date_digits(Time time);
std::string format_time_digits(Time time);

// Returns a SyntaxError for each of `elements` that is empty in `header`.
SyntaxErrors find_missing_elements(const Segment& header, std::initializer_list<int> elements);

}  // namespace waybill::edi

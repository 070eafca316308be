#pragma once

#include "protocols/edi/segment.hpp"

// The envelope structure of an EDI file. EDIFACT messages are also called sets here.
namespace waybill::edi {

enum class SyntaxErrorCode {
  not_edi,
  // An element of a header is missing or malformed.
  header,
  trailer_missing,
  count,
  control_mismatch,
  misplaced,
  bad_tag,
  binary_length,
  // These two are detected by comparison with an agreement.
  unknown_sender,
  unknown_receiver,
  // The control number of an interchange or a set was used before.
  duplicate,
};

struct SyntaxError {
  SyntaxErrorCode error_code = SyntaxErrorCode::not_edi;
  // The segment that is wrong or missing.
  std::string tag;
  // Zero if the error concerns the entire segment.
  int element = 0;
  std::string message;
  // The 1-based segment number in the file and in its set, and the 0-based byte offset.
  std::int64_t segment_number = 0;
  std::int64_t position_in_set = 0;
  std::uint64_t offset = 0;

  // "SE-count", "UNZ-missing"
  std::string get_code_name() const;
  // The code name and the message, with the location.
  std::string to_string() const;
};
using SyntaxErrors = std::vector<SyntaxError>;

struct Envelope {
  std::string control_number;
  // The byte range in the file.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  // Excludes the errors of nested envelopes.
  SyntaxErrors errors;
};

struct TransactionSet : Envelope {
  std::string type;
  // ST03, or UNH's version and release.
  std::string version;
  // UNH's second element as it was written, which CONTRL echoes.
  std::string identifier;
};

// Sets that are direct children of their interchange belong to a group without a header.
struct Group : Envelope {
  std::string header;
  std::string functional_id;
  std::string version;
  std::optional<std::int64_t> declared_set_count;
  std::vector<TransactionSet> sets;
};

struct Interchange : Envelope {
  Delimiters delimiters;
  // EDIFACT's UNA, if it has one.
  std::string service_string_advice;
  std::string header;
  EdiIdentity sender;
  EdiIdentity receiver;
  std::string version;
  bool is_test = false;
  // Segments outside any group, such as TA1.
  std::vector<std::string> ungrouped_segments;
  std::vector<Group> groups;

  Segment parse_segment(std::string_view text) const { return {text, &delimiters}; }
};

struct EnvelopeTree {
  std::vector<Interchange> interchanges;
  // Errors outside any interchange.
  SyntaxErrors errors;

  // In file order.
  SyntaxErrors collect_errors() const;
};

// "ZZ:ACME", or "ACME" without a qualifier.
std::string format_identity(const EdiIdentity& identity);

}  // namespace waybill::edi

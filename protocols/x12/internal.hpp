#pragma once

#include "protocols/x12/x12.hpp"

// Internal to this module: the functions on which X12Syntax is built.
namespace waybill::x12 {

// Returns GS01 for a set type, or an empty string if `type` is unknown.
std::string_view get_functional_id(std::string_view type);
// A health care guide of version 5010 or later.
bool is_hipaa(std::string_view group_version);

std::vector<edi::PendingAck> list_pending_acks(const edi::Interchange& received, AckMode mode);
Status write_acknowledgment(const edi::PendingAck& pending_ack, const edi::Interchange& received,
                            const edi::InterchangeHeader& header_template, Sink& sink);
void parse_ack_segment(const edi::Segment& segment, edi::AckReports& reports);

}  // namespace waybill::x12

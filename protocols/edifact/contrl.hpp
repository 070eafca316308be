#pragma once

#include "protocols/edifact/edifact.hpp"

// CONTRL, the message that acknowledges or rejects an interchange and its parts.
namespace waybill::edifact {

Status write_contrl(const edi::Interchange& received, const edi::InterchangeHeader& header_template,
                    Sink& sink);
void read_contrl(const edi::Segment& segment, edi::AckReports& reports);

}  // namespace waybill::edifact

#pragma once

#include "protocols/edi/syntax.hpp"

// The EDIFACT implementation of edi::Syntax.
namespace waybill::edifact {

const edi::Syntax& get_syntax();

}  // namespace waybill::edifact

#pragma once

#include "protocols/edi/syntax.hpp"

// The X12 implementation of edi::Syntax.
namespace waybill::x12 {

const edi::Syntax& get_syntax();

}  // namespace waybill::x12

#include "gateway/engine/edi/standard.hpp"

#include <cctype>

#include "gateway/engine/edi/edi_context.hpp"
#include "gateway/model/field_names.hpp"
#include "protocols/edi/detection.hpp"

namespace waybill::engine {

Result<std::string> detect_standard(const Fields& fields, const Stream& body) {
  // The operationID of EDI starts with a version number.
  const auto operation = fields.get(field::operation);
  if (!operation.empty() && operation != default_operation &&
      std::isdigit(static_cast<unsigned char>(operation.front())) == 0) {
    return std::string(any_document_standard);
  }
  for (const auto standard : {x12_standard, edifact_standard}) {
    const auto& syntax = get_edi_syntax(standard);
    if (WB_TRY(edi::starts_interchange(*body.open(), syntax))) return std::string(standard);
    if (WB_TRY(edi::starts_unenveloped_sets(*body.open(), syntax))) return std::string(standard);
  }
  return std::string(any_document_standard);
}

Result<std::string> select_standard(const Context& context, const Fields& fields, const Stream& body) {
  const auto normalised = WB_TRY(field::normalise(fields));
  auto standard = WB_TRY(detect_standard(normalised, body));
  const auto route = context.get_trading_index()->resolve_agreement(normalised.get(field::from),
                                                                    normalised.get(field::to), standard);
  return route && route->agreement.send ? standard : std::string(any_document_standard);
}

}  // namespace waybill::engine

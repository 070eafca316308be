#pragma once

#include "gateway/engine/bridges/bridge_context.hpp"

// Decodes a bus message into its fields and document. After an error, the body is unchanged.
namespace waybill::engine {

// Decodes according to the bridge's format.
Status decode_body(const BridgeContext& bridge_context, BridgeMessage& message);
// Replaces an empty body with the content that payloadUrl or inputFile refers to.
Status resolve_reference(const BridgeContext& bridge_context, Suffix suffix, BridgeMessage& message);

}  // namespace waybill::engine

#pragma once

#include "gateway/model/conversation.hpp"

// JSON serialization of the values that have no column of their own. Keys may be added; a missing key reads
// as the default value.
namespace waybill::db {

std::string serialize_detail(const Conversation& conversation);
void parse_detail(std::string_view json, Conversation& conversation);

std::string serialize_fields(const Fields& fields);
Fields parse_stored_fields(std::string_view json);

}  // namespace waybill::db

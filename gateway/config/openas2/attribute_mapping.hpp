#pragma once

#include "gateway/config/openas2/installation.hpp"

// Internal to the importer: maps the attributes of a partnership to Waybill's configuration keys.
namespace waybill::config::openas2 {

// Returns the keys of a `send` section, not yet validated. The first two, transport and url, are mandatory.
Fields map_send_attributes(const Partnership& partnership);
// Returns the attributes that have no counterpart and differ from OpenAS2's default.
std::vector<std::string> list_unmapped_attributes(const Partnership& partnership, bool is_outbound);
// Returns the partnership's attribute `name`, or else the installation's property of that name.
std::string get_attribute_or_property(const Installation& installation, const Partnership& partnership,
                                      std::string_view name);

}  // namespace waybill::config::openas2

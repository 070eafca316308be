#pragma once

#include <string_view>
#include <vector>

#include "gateway/interfaces/remote_clients.hpp"

// Parser of FTP and SFTP directory listings.
namespace waybill::curl {

struct Listing {
  // Sorted by name, without directories.
  std::vector<ListedFile> files;
  // The first line of the long listing that names no entry; empty if there is none.
  std::string unparsed_line;
};

// Merges a name listing (NLST) with a long listing (LIST or MLSD). Either may be empty. A long line of any
// format is matched by the name at its end; other lines are parsed if they are in Unix, DOS, EPLF or MLSD
// format.
Listing parse_listing(std::string_view names, std::string_view long_listing);

}  // namespace waybill::curl

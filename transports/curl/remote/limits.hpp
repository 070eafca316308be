#pragma once

#include "gateway/base/limits.hpp"

// Limits of the FTP, SFTP and mail clients.
namespace waybill::limits {

// A listing is buffered in memory. This is about 300,000 files, or a million mails.
inline constexpr std::size_t max_listing_bytes = 32 * mib;
// The part of a server's reply that an error message quotes.
inline constexpr std::size_t max_server_reply_bytes = 500;
// Data connections resume the TLS session of the login, which servers eventually expire.
inline constexpr std::chrono::seconds max_ftps_session_age{240};
// A login that is denied this soon after the same one succeeded has hit a connection limit.
inline constexpr std::chrono::minutes recent_login_window{2};
// IMAP returns a search result in one line, and libcurl truncates a line of 64 KiB.
inline constexpr std::int64_t max_uids_per_search = 2000;
// Each UID adds a line to the response. libcurl 7.88 counts lines repeatedly against its header size limit.
inline constexpr std::size_t max_uids_per_command = 50;

}  // namespace waybill::limits

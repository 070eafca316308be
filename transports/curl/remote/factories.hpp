#pragma once

#include "transports/curl/remote/command_transfer.hpp"
#include "transports/curl/remote/server_history.hpp"

// Factories of the FTP/SFTP, IMAP, POP3 and SMTP clients, each defined in its own source file.
namespace waybill::curl {

std::unique_ptr<RemoteDirectory> make_remote_directory(ConnectionPool& pool, Server server,
                                                       ServerHistory& history, int max_connections);
std::unique_ptr<Mailbox> make_imap_mailbox(Server server);
std::unique_ptr<Mailbox> make_pop3_mailbox(Server server);
std::unique_ptr<MailRelay> make_smtp_relay(ConnectionPool& pool, Server server);

}  // namespace waybill::curl

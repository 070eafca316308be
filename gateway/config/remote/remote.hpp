#pragma once

#include "gateway/config/sections/sections.hpp"

// Readers for the file transfer, mail, OpenPGP and schedule keys.
namespace waybill::config {

void read_file_send(Reader& reader, SendSettings& send, const AgreementParties& parties);
void read_file_receive(Reader& reader, ReceiveSettings& receive, const AgreementParties& parties);
void read_mail_send(Reader& reader, SendSettings& send, const AgreementParties& parties);
void read_mail_receive(Reader& reader, ReceiveSettings& receive, const AgreementParties& parties);
// An MDN by mail needs a polled mailbox, so the default mode is known only after `receive` has been read.
void resolve_mail_mdn_mode(Reader& reader, Agreement& agreement, const AgreementParties& parties);

void read_pgp_keys(Reader& reader, Party& party, bool is_host);
void read_schedule(Reader& reader, SendSettings& send);

}  // namespace waybill::config

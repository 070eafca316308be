#pragma once

#include "gateway/engine/polling/poll_cycle.hpp"
#include "gateway/engine/sender.hpp"

// Sends and polls documents as files on a partner's FTP or SFTP server.
namespace waybill::engine {

Result<state_machine::SendResult> send_files(Context& context, RemoteClientFactory& client_factory,
                                             UploadStore& upload_store, const SendRequest& send_request);

std::unique_ptr<SourcePoller> make_directory_poller();
// Whether a poll with `settings` selects a file of this name.
bool matches_pattern(const std::string& name, const FileTransferSettings& settings);

// Checks and delivers the stored `content` of a polled file, under the current configuration.
Result<CommitResult> reprocess_polled_file(Context& context, const InboundService& inbound_service,
                                           const Conversation& rejected, const Blob& content);

}  // namespace waybill::engine

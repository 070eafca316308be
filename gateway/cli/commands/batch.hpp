#pragma once

#include "gateway/cli/commands/api_client.hpp"

// Concurrent publishing and outcome reporting, shared by `send` and `publish`.
namespace waybill::cli {

struct PendingMessage {
  // The name shown in the output, such as the file's path.
  std::string label;
  client::Message message;
  // If set, the message is published here when the partner has no agreement for its subject.
  std::string fallback_subject;
};

// The options that publish_all() reads.
std::vector<Option> get_batch_options();

// Publishes the messages concurrently, reports each outcome, and fails unless all succeeded.
Status publish_all(const Arguments& arguments, const client::Gateway& gateway,
                   std::vector<PendingMessage> messages);

}  // namespace waybill::cli

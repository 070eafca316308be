#pragma once

#include "gateway/model/conversation.hpp"

namespace waybill {

// The file in which an interchange was first received, and its position in that file.
struct InterchangeClaim {
  std::string reference;
  Id file;
  int position = 0;
  std::string sha256;
};

// The database interface for EDI-specific state. Calls block and are thread-safe.
class EdiStore : public NonCopyable {
 public:
  // Stores the claims whose reference is new, and returns the stored claim for each reference, in any order.
  virtual Result<std::vector<InterchangeClaim>> claim_interchanges(
      const std::vector<InterchangeClaim>& claims) = 0;
  // The stored claims for `references`. References without a claim are omitted.
  virtual Result<std::vector<InterchangeClaim>> find_claims(const std::vector<std::string>& references) = 0;
  // Of the conversations with this reference, the `limit` oldest that are open and the `limit` newest of all,
  // oldest first.
  virtual Result<std::vector<Conversation>> find_by_reference(const std::string& reference, int limit) = 0;
  virtual Result<std::int64_t> count_queued(const std::string& queue_name) = 0;
  // Oldest first.
  virtual Result<std::vector<Id>> list_queued(const std::string& queue_name, int limit) = 0;
};

}  // namespace waybill

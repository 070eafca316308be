#pragma once

#include "db/sql/session.hpp"
#include "gateway/model/effects.hpp"

namespace waybill::db {

// Accumulates the EDI effects of one transaction, on one thread. Executes no statement if there are none.
class EdiWrites {
 public:
  // Reserves control numbers immediately. Business keys and references are deferred to write().
  void add_effects(Session& session, Conversation& conversation, Effects& effects);
  void write(Session& session) const;

 private:
  std::vector<std::pair<Id, BusinessKey>> keys_;
  std::vector<std::pair<Id, std::string>> references_;
};

}  // namespace waybill::db

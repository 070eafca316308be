#pragma once

#include <map>

#include "db/sql/session.hpp"
#include "gateway/model/effects.hpp"
#include "gateway/model/settings.hpp"

namespace waybill::db {

// Accumulates one transaction's changes to the outbox. Lives for that transaction, on one thread.
class JobWrites {
 public:
  void add_operation(Id conversation, JobOperation operation);
  // Returns the names of the destination queues that have new jobs.
  std::vector<std::string> write(Session& session, const MessagingSettings& messaging) const;

 private:
  // The last operation for a job wins, except that a retry never replaces another operation.
  std::map<std::pair<Id, JobKind>, JobOperation> operations_;
};

}  // namespace waybill::db

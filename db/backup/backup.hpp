#pragma once

#include "gateway/base/id.hpp"
#include "gateway/base/stream.hpp"
#include "gateway/base/time.hpp"

// Database backup and restore, using pg_dump and pg_restore.
namespace waybill::db {

// A consistent snapshot of the database. While it exists, retention removes nothing on any node. Not
// thread-safe.
class Snapshot : public NonCopyable {
 public:
  // Accepts any schema version that this build supports, and does not migrate it. Fails if `audit_key` is not
  // the database's.
  static Result<std::unique_ptr<Snapshot>> create(const std::string& connection_string,
                                                  const std::string& audit_key);

  virtual int get_schema_version() const = 0;
  // The blobs whose bytes are in the payload store.
  virtual const std::vector<Id>& get_stored_payload_ids() const = 0;
  // Writes the dump in pg_dump's custom format. May be called only once.
  virtual Status dump(Sink& sink) = 0;
};

// A database that has no Waybill tables. While this object exists, a node that starts on it blocks. Not
// thread-safe.
class EmptyDatabase : public NonCopyable {
 public:
  static Result<std::unique_ptr<EmptyDatabase>> claim(const std::string& connection_string);

  // Atomically restores the dump that `write_dump` writes to its sink. A gateway starts suspended on the
  // result.
  virtual Status load(Duration backup_age, const std::function<Status(Sink&)>& write_dump) = 0;
};

}  // namespace waybill::db

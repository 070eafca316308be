#pragma once

#include "gateway/cli/arguments.hpp"
#include "gateway/cli/backup/archive.hpp"

// The `backup` and `restore` commands.
namespace waybill::cli {

Status create_backup(const Arguments& arguments);
Status restore_backup(const Arguments& arguments);

// "BC-ACME as of ..., with schema 6 and 2 large payloads", and the digest on a second line.
std::string format_backup_summary(const BackupSummary& backup);

}  // namespace waybill::cli

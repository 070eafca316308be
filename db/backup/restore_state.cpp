#include "db/backup/restore_state.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace waybill::db {
namespace {

// The gap must exceed the interchanges that one partner got since the backup. It grows with the backup's age,
// which also keeps a second restore of the same backup from reusing the numbers of the first.
constexpr std::int64_t min_skipped_numbers = 100'000;
constexpr std::int64_t skipped_numbers_per_second = 10;
// Control numbers wrap at nine digits.
constexpr std::int64_t max_skipped_numbers = 500'000'000;

class PostgresSuspensionStore final : public SuspensionStore {
 public:
  explicit PostgresSuspensionStore(Pool& pool) : pool_(pool) {}

  Result<bool> is_suspended() override {
    return !WB_TRY(
                pool_.select(&Row::read_bool, "SELECT true FROM restore_state WHERE only_row AND suspended"))
                .empty();
  }

  Result<bool> resume() override {
    return !WB_TRY(
                pool_.select(
                    &Row::read_bool,
                    "UPDATE restore_state SET suspended = false WHERE only_row AND suspended RETURNING true"))
                .empty();
  }

 private:
  Pool& pool_;
};

}  // namespace

void write_restore_marker(Session& session, Duration backup_age) {
  const std::int64_t age_seconds = std::max(backup_age, Duration::zero()) / std::chrono::seconds(1);
  session.execute_script(fmt::format(
      "DROP TABLE IF EXISTS restore_marker; CREATE TABLE restore_marker AS SELECT {}::bigint AS "
      "skipped_numbers",
      std::min(min_skipped_numbers + skipped_numbers_per_second * age_seconds, max_skipped_numbers)));
}

Result<std::unique_ptr<SuspensionStore>> open_suspension_store(Pool& pool) {
  WB_TRY(pool.run_with_session([](Session& session) {
    session.execute_script(R"(
        DO $$ BEGIN
          IF to_regclass('restore_marker') IS NULL THEN RETURN; END IF;
          INSERT INTO restore_state AS s (suspended, skipped_numbers) SELECT true, skipped_numbers FROM restore_marker
          ON CONFLICT (only_row) DO UPDATE
          SET suspended = true, skipped_numbers = s.skipped_numbers + excluded.skipped_numbers;
          DROP TABLE restore_marker;
        END $$)");
  }));
  return std::make_unique<PostgresSuspensionStore>(pool);
}

}  // namespace waybill::db

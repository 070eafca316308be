#include "db/sql/pool.hpp"
#include "db/transfer_stores.hpp"

namespace waybill::db {
namespace {

class PostgresUploadStore final : public UploadStore {
 public:
  explicit PostgresUploadStore(Pool& pool) : pool_(pool) {}

  // If two transactions reserve the same path concurrently, the unique index fails one. Its retry sees the
  // other's row.
  Result<bool> reserve_target(const JobLease& job, const std::string& target_path,
                              const UploadProgress& progress) override {
    const auto rows = WB_TRY(pool_.select(
        &Row::read_bool, R"(
        WITH rival AS (SELECT FROM jobs WHERE place = $3::text AND conversation <> $1::uuid),
        reserved AS (
          UPDATE jobs SET place = nullif($3, ''), place_part = $4::int, place_name = $5::text,
                          place_size = nullif($6::bigint, -1), place_stage = $7::text, place_repeated = $8::boolean
          WHERE (conversation, kind, attempt) = ($1, 'send', $2::int) AND NOT EXISTS (TABLE rival) RETURNING true)
        TABLE reserved UNION ALL SELECT false FROM rival)",
        job.conversation, job.attempt, target_path, progress.attachment_index, progress.target_name,
        progress.size.value_or(-1), to_string(progress.stage), progress.was_repeated));
    if (rows.empty()) return fail(Code::cancelled, "the conversation ended, or went to another node");
    return rows.front();
  }

  Result<std::optional<UploadProgress>> find_upload_progress(Id conversation) override {
    const auto read_progress = [](Row& row) {
      UploadProgress progress{row.read_int(), row.read_string()};
      if (!row.skip_null()) progress.size = row.read_int64();
      if (!row.skip_null()) progress.stage = row.read_enum<UploadStage>();
      progress.was_repeated = row.read_bool();
      return progress;
    };
    const auto rows = WB_TRY(pool_.select(read_progress, R"(
        SELECT place_part, place_name, place_size, place_stage, place_repeated FROM jobs
        WHERE (conversation, kind) = ($1::uuid, 'send') AND place_name IS NOT NULL)",
                                          conversation));
    if (rows.empty()) return std::nullopt;
    return rows.front();
  }

  Status release_job(const JobLease& job, Time due_at) override {
    return pool_.run_with_session([&](Session& session) {
      session.execute(R"(
          UPDATE jobs SET attempt = attempt - 1, leased = false, due_at = $4::timestamptz
          WHERE (conversation, kind, attempt) = ($1::uuid, $2::text, $3::int) AND leased)",
                      job.conversation, to_string(job.kind), job.attempt, due_at);
    });
  }

 private:
  Pool& pool_;
};

}  // namespace

std::unique_ptr<UploadStore> make_upload_store(Pool& pool) {
  return std::make_unique<PostgresUploadStore>(pool);
}

}  // namespace waybill::db

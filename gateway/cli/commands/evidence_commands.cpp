#include <fmt/core.h>
#include <unistd.h>

#include "gateway/cli/commands/certificate_file.hpp"
#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/conversations.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/client/file.hpp"
#include "protocols/evidence/bundle.hpp"
#include "protocols/evidence/verify.hpp"
#include "transports/files/payload_store.hpp"

namespace waybill::cli {
namespace {

// Removes a file or a directory tree on destruction.
struct ScopedPathRemover : NonCopyable {
  explicit ScopedPathRemover(std::filesystem::path path_to_remove) : path(std::move(path_to_remove)) {}
  ~ScopedPathRemover() override {
    std::error_code ignored_error;
    std::filesystem::remove_all(path, ignored_error);
  }
  const std::filesystem::path path;
};

Status run_audit_verify(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  client::Call call{.method = "POST", .path = "/v1/audit/verify"};
  call.query.set_unless_empty("checkpoint", arguments.get_string("--checkpoint"));
  std::int64_t conversation_count = 0;
  std::int64_t checkpoint_count = 0;
  std::int64_t admin_event_count = 0;
  std::int64_t violation_count = 0;
  std::string latest_checkpoint;
  do {
    // One conversation may have gigabytes to hash.
    const auto page = WB_TRY(call_api(gateway, call, {.idle_timeout = std::chrono::minutes(30)}));
    conversation_count += get_integer(page, "conversations");
    checkpoint_count += get_integer(page, "checkpoints");
    admin_event_count += get_integer(page, "adminEvents");
    latest_checkpoint += get_string(page, "checkpoint");
    for (const json::object& violation : get_objects(page, "findings")) {
      ++violation_count;
      if (!print_json_if_requested(arguments, violation))
        print_line(fmt::format("{} {}: {}", get_string(violation, "kind"), get_string(violation, "id"),
                               get_string(violation, "problem")));
    }
    call.query = {{"after", get_string(page, "next")}};
    if (isatty(STDERR_FILENO) != 0 && !get_string(page, "next").empty())
      print_notice(
          fmt::format("{} checkpoints and {} conversations so far", checkpoint_count, conversation_count));
  } while (!call.query.get("after").empty());
  if (!print_json_if_requested(arguments, {{"intact", violation_count == 0},
                                           {"findings", violation_count},
                                           {"conversations", conversation_count},
                                           {"adminEvents", admin_event_count},
                                           {"checkpoints", checkpoint_count},
                                           {"checkpoint", latest_checkpoint}})) {
    print_line(fmt::format("{}Checked {} conversations, {} admin events and {} checkpoints.",
                           violation_count == 0 ? "The audit is intact. " : "", conversation_count,
                           admin_event_count, checkpoint_count));
    if (!latest_checkpoint.empty())
      print_line("Note the newest checkpoint somewhere else, for --checkpoint next time: " +
                 latest_checkpoint);
  }
  if (violation_count == 0) return {};
  return fail(Code::tampered,
              fmt::format("the audit has been tampered with (findings: {})", violation_count));
}

Status run_evidence_export(const Arguments& arguments) {
  const auto gateway = WB_TRY(make_gateway_client(arguments));
  const auto id = WB_TRY(resolve_conversation_id(gateway, arguments.get_string("ID")));
  const auto output_path =
      arguments.get_string("--output", evidence::get_directory_name(Id::parse(id).value()) + ".tar");
  const auto bundle =
      gateway.download("/v1/conversations/" + id + "/evidence", client::Gateway::unknown_size);
  if (output_path == "-")
    return copy(*bundle.open(), *client::File::duplicate_standard_stream(STDOUT_FILENO));
  // Written to a temporary file and renamed, so `output_path` never holds a partial bundle.
  const ScopedPathRemover temp_file(output_path + '.' + Id::make().text() + ".part");
  const auto file = WB_TRY(client::File::open(temp_file.path, O_WRONLY | O_CREAT | O_EXCL));
  WB_TRY(copy(*bundle.open(), *file));
  WB_TRY(file->sync());
  if (std::rename(temp_file.path.c_str(), output_path.c_str()) != 0) return file->make_errno_error("rename");
  const auto size = WB_TRY(file->size());
  if (!print_json_if_requested(
          arguments, {{"conversation", id}, {"file", escape_unprintable(output_path)}, {"size", size}}))
    print_line(fmt::format(
        "Wrote {} ({}). Anybody can check it with `waybill evidence verify`, or as its README.txt says.",
        output_path, format_byte_size(size)));
  return {};
}

Result<evidence::VerificationReport> verify_evidence_file(const Arguments& arguments) {
  std::optional<cms::Certificate> partner_certificate;
  if (arguments.has("--certificate"))
    partner_certificate = WB_TRY(load_certificate_file(arguments.get_string("--certificate"), ""));
  const auto name = arguments.get_string("FILE");
  const auto file = WB_TRY(client::File::open(name));
  const auto size = WB_TRY(file->size());
  const ScopedPathRemover temp_directory(std::filesystem::temp_directory_path() /
                                         ("waybill-" + Id::make().text()));
  const auto store = WB_TRY(files::open_payload_store(temp_directory.path));
  auto report =
      evidence::verify_bundle(*client::make_file_stream(file, 0, size).open(), partner_certificate, *store);
  if (report || report.error().code != Code::invalid_document) return report;
  return fail(Code::invalid_document, quote(name) + " is no bundle of evidence: " + report.error().message);
}

Status run_evidence_verify(const Arguments& arguments) {
  const auto report = WB_TRY(verify_evidence_file(arguments));
  const bool is_verified = report.outcome == evidence::Outcome::verified;
  json::array checks;
  TableRows rows{{"PART", "RESULT", "CHECK"}};
  for (const auto& [part, outcome, text] : report.checks) {
    checks.push_back(
        json::object{{"part", part}, {"result", to_string(outcome)}, {"detail", escape_unprintable(text)}});
    rows.push_back({part, std::string(to_string(outcome)), text});
  }
  if (!print_json_if_requested(arguments, {{"conversation", report.conversation},
                                           {"transactionID", report.transaction_id},
                                           {"partner", report.partner},
                                           {"proven", is_verified},
                                           {"result", to_string(report.outcome)},
                                           {"conclusion", escape_unprintable(report.conclusion)},
                                           {"checks", std::move(checks)}})) {
    print_line(fmt::format("It says that it is conversation {}, {}, with {}.\n", report.conversation,
                           quote(report.transaction_id), quote(report.partner)));
    print_table(rows);
    if (is_verified) print_line("\nProven: " + report.conclusion + '.');
    if (is_verified && !arguments.has("--certificate"))
      print_line("Compare that certificate with the partner's own, or name it with --certificate.");
  }
  if (is_verified) return {};
  return fail(Code::integrity, (report.outcome == evidence::Outcome::failed ? "the evidence does not hold: "
                                                                            : "not proven: ") +
                                   report.conclusion);
}

}  // namespace

void add_evidence_commands(Commands& commands) {
  commands.push_back({"audit verify",
                      "Find records that were changed or removed",
                      {{"--checkpoint", "NUMBER@TIME", "One that was noted earlier, and must still be there"},
                       make_json_option()},
                      run_audit_verify});
  commands.push_back({"evidence", "Proof of a transfer"});
  commands.push_back({"evidence export",
                      "Bundle a conversation's signed message, receipt, certificates and timeline",
                      {{.names = "ID", .help = "A conversation's id, or its transactionID", .required = true},
                       {"-o,--output", "FILE", "The tar archive, or -; evidence-ID.tar by default"},
                       make_json_option()},
                      run_evidence_export});
  commands.push_back(
      {"evidence verify",
       "Check a bundle; needs no gateway",
       {{.names = "FILE", .help = "What `evidence export` wrote", .required = true},
        {"--certificate", "FILE", "The partner's certificate, which must be the one that signed"},
        make_json_option()},
       run_evidence_verify});
}

}  // namespace waybill::cli

#include <fmt/core.h>

#include <boost/json.hpp>

#include "gateway/cli/commands/command_registry.hpp"
#include "gateway/cli/commands/output.hpp"
#include "gateway/client/file.hpp"
#include "protocols/edi/detection.hpp"
#include "protocols/edifact/edifact.hpp"
#include "protocols/x12/x12.hpp"

namespace waybill::cli {
namespace {

struct EdiInspection {
  const edi::Syntax& syntax;
  edi::EnvelopeTree envelopes;
  edi::SyntaxErrors syntax_errors;

  // X12 writes the qualifier before the id, and EDIFACT after it.
  std::string format_identity(const EdiIdentity& identity) const {
    if (syntax.traits.requires_groups || identity.qualifier.empty()) return edi::format_identity(identity);
    return escape_unprintable(identity.id + ':' + identity.qualifier);
  }
};

Result<Stream> open_edi_file(const std::string& path) {
  const auto file =
      path == "-" ? client::File::duplicate_standard_stream(0) : WB_TRY(client::File::open(path));
  std::error_code ignored_error;
  if (path == "-" || !std::filesystem::is_regular_file(path, ignored_error))
    return client::spool_to_temp_file(*file);
  return client::make_file_stream(file, 0, WB_TRY(file->size()));
}

Result<EdiInspection> inspect_file(const std::string& path) {
  const auto file = WB_TRY(open_edi_file(path));
  const bool is_edifact = WB_TRY(edi::starts_interchange(*file.open(), edifact::get_syntax()));
  const auto& syntax = is_edifact ? edifact::get_syntax() : x12::get_syntax();
  auto envelopes = WB_TRY(edi::parse_envelopes(*file.open(), syntax));
  auto syntax_errors = envelopes.collect_errors();
  if (envelopes.interchanges.empty() && syntax_errors.front().error_code == edi::SyntaxErrorCode::not_edi)
    syntax_errors.front().message += "; nor is it EDIFACT, which starts with UNA or UNB";
  return EdiInspection{syntax, std::move(envelopes), std::move(syntax_errors)};
}

boost::json::object interchange_to_json(const EdiInspection& inspection,
                                        const edi::Interchange& interchange) {
  boost::json::array documents;
  std::size_t group_count = 0;
  for (const auto& group : interchange.groups) {
    group_count += group.header.empty() ? 0 : 1;
    for (const auto& transaction_set : group.sets)
      documents.push_back({{"type", escape_unprintable(transaction_set.type)},
                           {"controlNumber", escape_unprintable(transaction_set.control_number)}});
  }
  return {{"standard", inspection.syntax.traits.name},
          {"sender", inspection.format_identity(interchange.sender)},
          {"receiver", inspection.format_identity(interchange.receiver)},
          {"controlNumber", escape_unprintable(interchange.control_number)},
          {"version", escape_unprintable(interchange.version)},
          {"test", interchange.is_test},
          {"groups", group_count},
          {"documents", std::move(documents)}};
}

void print_inspection_json(const EdiInspection& inspection) {
  boost::json::array interchanges;
  for (const auto& interchange : inspection.envelopes.interchanges)
    interchanges.push_back(interchange_to_json(inspection, interchange));
  boost::json::array errors;
  for (const auto& syntax_error : inspection.syntax_errors) {
    errors.push_back({{"code", syntax_error.get_code_name()},
                      {"message", syntax_error.message},
                      {"tag", escape_unprintable(syntax_error.tag)},
                      {"segment", syntax_error.segment_number},
                      {"element", syntax_error.element},
                      {"offset", syntax_error.offset}});
  }
  print_raw_line(boost::json::serialize(boost::json::object{
      {"valid", errors.empty()}, {"interchanges", std::move(interchanges)}, {"errors", errors}}));
}

void print_inspection(const EdiInspection& inspection) {
  const auto get_error_suffix = [](const edi::Envelope& envelope) {
    return envelope.errors.empty() ? "" : "  FAULTY";
  };
  for (const auto& interchange : inspection.envelopes.interchanges) {
    print_line(fmt::format("{} interchange {} from {} to {}, version {}{}{}", inspection.syntax.traits.name,
                           interchange.control_number, inspection.format_identity(interchange.sender),
                           inspection.format_identity(interchange.receiver), interchange.version,
                           interchange.is_test ? ", test" : "", get_error_suffix(interchange)));
    for (const auto& segment : interchange.ungrouped_segments) print_line("  " + segment);
    for (const auto& group : interchange.groups) {
      if (!group.header.empty())
        print_line(fmt::format("  group {} {}, version {}{}", group.functional_id, group.control_number,
                               group.version, get_error_suffix(group)));
      for (const auto& transaction_set : group.sets)
        print_line(fmt::format("    {} {}{}", transaction_set.type, transaction_set.control_number,
                               get_error_suffix(transaction_set)));
    }
  }
  for (const auto& syntax_error : inspection.syntax_errors) print_line(syntax_error.to_string());
  if (inspection.syntax_errors.empty()) print_line("The envelopes are valid.");
}

Status inspect_edi(const Arguments& arguments) {
  const auto inspection = WB_TRY(inspect_file(arguments.get_string("FILE")));
  arguments.has("--json") ? print_inspection_json(inspection) : print_inspection(inspection);
  if (inspection.syntax_errors.empty()) return {};
  return fail(Code::edi_envelope, "the file is not valid: " + inspection.syntax_errors.front().to_string());
}

}  // namespace

void add_edi_commands(Commands& commands) {
  commands.push_back({"edi", "Work with X12 and EDIFACT files"});
  commands.push_back({"edi inspect",
                      "Show a file's envelopes and faults; needs no gateway",
                      {{"FILE", "", "The file, or - for standard input", true}, make_json_option()},
                      inspect_edi});
}

}  // namespace waybill::cli

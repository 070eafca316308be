#include "protocols/edi/detection.hpp"
#include "protocols/edi/interchange_builder.hpp"
#include "protocols/edi/sets.hpp"
#include "protocols/edifact/edifact.hpp"
#include "protocols/x12/x12.hpp"
#include "tests/fuzz/targets/support.hpp"

// The input is a partner's file, or unenveloped transaction sets as a private process publishes them.
namespace waybill::fuzz {
namespace {

Result<edi::EnvelopeTree> parse_in_chunks(std::string_view text, const edi::Syntax& syntax,
                                          std::size_t chunk_size = SIZE_MAX) {
  ChunkedSource source(text, chunk_size);
  return edi::parse_envelopes(source, syntax);
}

std::string format_syntax_errors(const edi::EnvelopeTree& envelopes) {
  std::string text;
  for (const auto& syntax_error : envelopes.collect_errors())
    text += syntax_error.get_code_name() + ' ' + syntax_error.to_string() + '\n';
  return text;
}

std::string format_envelope_outline(const Result<edi::EnvelopeTree>& envelopes) {
  if (!envelopes) return check_rejection(envelopes.error());
  auto text = format_syntax_errors(*envelopes);
  for (const auto& interchange : envelopes->interchanges) {
    for (const auto& group : interchange.groups) {
      for (const auto& transaction_set : group.sets)
        text += std::to_string(transaction_set.offset) + '+' + std::to_string(transaction_set.size) + ' ';
    }
  }
  return text;
}

std::string set_to_json(const edi::TransactionSetRef& set_ref) {
  StringSink json;
  edi::write_json(set_ref, json, [](const auto&) {}).value();
  return json.text;
}

void check_delivery(const edi::TransactionSetRef& set_ref, edi::AckReports& ack_reports) {
  const EdiSettings settings;
  edi::BusinessKeyCollector keys(set_ref.syntax, settings);
  StringSink single_set_output;
  const auto written =
      edi::write_standalone_interchange(set_ref, single_set_output, [&](const edi::Segment& segment) {
        keys.visit_segment(set_ref.set, segment);
        set_ref.syntax.parse_ack_segment(segment, ack_reports);
      });
  require(written.has_value(), "a sound set can be delivered");
  // Unwrapping lines can join the halves of a longer terminator, which no standard has.
  if (set_ref.interchange.delimiters.terminator.size() > 1) return;
  const auto reparsed = parse_in_chunks(single_set_output.text, set_ref.syntax).value();
  require_equal(format_syntax_errors(reparsed), "", "a delivered set is a sound interchange");
  const auto& interchange = reparsed.interchanges.at(0);
  // Unwrapping can also move UNB's version into the range that the parser scans for it.
  if (interchange.delimiters.repetition != set_ref.interchange.delimiters.repetition) return;
  const auto& group = interchange.groups.at(0);
  require_equal(
      set_to_json({set_ref.syntax, Blob(single_set_output.text), interchange, group, group.sets.at(0)}),
      set_to_json(set_ref), "a delivered set says the same");
}

void check_interchange(const edi::Syntax& syntax, const Blob& file, const edi::Interchange& interchange) {
  for (const auto mode : {AckMode::automatic, AckMode::with_999}) {
    for (const auto& pending_ack : syntax.list_pending_acks(interchange, mode)) {
      StringSink out;
      if (const auto written =
              syntax.write_acknowledgment(pending_ack, interchange, {.time = fixed_time}, out);
          !written)
        check_rejection(written.error());
    }
  }
  if (!interchange.errors.empty()) return;
  edi::AckReports ack_reports;
  for (const auto& ungrouped_segment : interchange.ungrouped_segments)
    syntax.parse_ack_segment(interchange.parse_segment(ungrouped_segment), ack_reports);
  for (const auto& group : interchange.groups) {
    for (const auto& transaction_set : group.sets) {
      if (group.errors.empty() && transaction_set.errors.empty())
        check_delivery({syntax, file, interchange, group, transaction_set}, ack_reports);
      if (!ack_reports.items.empty()) ack_reports.items.back().get_set_result(group, transaction_set);
    }
  }
}

Result<std::string> wrap_in_envelopes(const Blob& sets, const edi::Syntax& syntax,
                                      const Delimiters& delimiters) {
  const EdiSettings settings{.delimiters = delimiters};
  const auto guide = edi::find_implementation_guide(*sets.open(), syntax);
  const auto version = guide.empty() ? "005010" : guide;
  auto header = syntax.make_interchange_header(settings, version, "");
  header.sender = header.receiver = {"ZZ", "ACME"};
  header.time = fixed_time;
  StringSink out;
  edi::Writer writer(syntax, header, out);
  WB_TRY(writer.begin_interchange());
  WB_TRY(edi::InterchangeBuilder(syntax, settings, version, writer).add_sets(sets));
  WB_TRY(writer.finish());
  return out.text;
}

bool check_edi_file(std::string_view input, const edi::Syntax& syntax) {
  const Blob file{std::string(input)};
  const auto envelopes = parse_in_chunks(input, syntax);
  require_equal(format_envelope_outline(envelopes),
                format_envelope_outline(parse_in_chunks(input, syntax, get_chunk_size(input))),
                "chunks make no difference");
  if (!envelopes) return false;
  for (const auto& interchange : envelopes->interchanges) check_interchange(syntax, file, interchange);
  return envelopes->collect_errors().empty();
}

// Like the engine, validates the enveloped output as it would any other file.
bool run_edi(std::string_view input, const edi::Syntax& syntax, const Delimiters& delimiters) {
  const Blob file{std::string(input)};
  if (edi::starts_interchange(*file.open(), syntax).value()) return check_edi_file(input, syntax);
  const auto text = wrap_in_envelopes(file, syntax, delimiters);
  return text ? check_edi_file(*text, syntax) : reject_input(text.error());
}

std::vector<std::string> make_x12_seeds() {
  const std::string isa =
      "ISA*00*          *00*          *ZZ*GLOBEX         *ZZ*ACME           "
      "*270102*1200*^*00501*000000007*1*P*>~";
  const auto make_interchange = [&](const std::string& code, const std::string& sets) {
    return isa + "GS*" + code + "*G*A*20270102*1200*7*X*005010~" + sets + "GE*1*7~IEA*1*000000007~";
  };
  const std::string sets = "ST*850*0001~BEG*00*SA*PO1~\r\nN1*A>B*C^D~BIN*3*a~b~SE*5*0001~";
  return {
      make_interchange("PO", sets),
      make_interchange(
          "FA", "ST*997*0001~AK1*PO*7~AK2*850*0001~AK3*N1*2**8~AK4*1**7*A~AK5*R*5~AK9*R*1*1*0~SE*8*0001~"),
      make_interchange(
          "FA", "ST*999*0001*005010X231~AK1*HC*7~AK2*837*1~IK3*N1*2~IK4*1>2**7~IK5*E~AK9*A~SE*8*0001~"),
      isa + "TA1*000000001*270102*1200*R*022~IEA*0*000000007~" +
          make_interchange("PO", "ST*850*1~BDS*B64*1*a~SE*3*1~"),
      sets,
      R"({"segments":[["ST","837","1","005010X222"],["N1",["A","B"],{"repeats":["C"]}],["BIN","1",{"hex":"7e"}]]})"};
}

std::vector<std::string> make_edifact_seeds() {
  const auto make_interchange = [](const std::string& version, const std::string& content) {
    return "UNB+UNOC:" + version + "+G:14+A:14+270102:1200+7++++1'" + content + "UNZ+1+7'";
  };
  const std::string message = "UNH+1+ORDERS:D:96A:UN'BGM+220+PO1'\r\nFTX+A?'B:C*D+\xfc?\?'UNT+4+1'";
  return {
      "UNA:+.? '" + make_interchange("3", message),
      "UNA:+.?*'" + make_interchange("4", "UNG+ORDERS+G+A+270102:1200+5+UN+D:96A'" + message + "UNE+1+5'"),
      make_interchange(
          "3",
          "UNH+1+CONTRL:D:3:UN'UCI+7+G+A+7'UCF+5+G+A+7'UCM+1+ORDERS:D:96A:UN+4+29+UNT+2'UCS+2+15'UCD+12+3:1'"
          "UNT+7+1'"),
      message, R"([["UNH","1",["ORDERS","D","96A","UN"]],["FTX","ü?",["A","B"]]])"};
}

}  // namespace

Target make_x12_target() {
  return {[](std::string_view input) { return run_edi(input, x12::get_syntax(), {'*', '>', '^', 0, "~"}); },
          make_x12_seeds};
}

Target make_edifact_target() {
  return {
      [](std::string_view input) { return run_edi(input, edifact::get_syntax(), {'+', ':', '*', '?', "'"}); },
      make_edifact_seeds};
}

}  // namespace waybill::fuzz

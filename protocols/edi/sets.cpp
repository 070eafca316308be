#include "protocols/edi/sets.hpp"

#include <fmt/core.h>

#include "protocols/edi/json.hpp"
#include "protocols/edi/limits.hpp"

namespace waybill::edi {
namespace {

class HexSink final : public Sink {
 public:
  explicit HexSink(Sink& inner) : inner_(inner) {}
  Status write(std::string_view bytes) override { return inner_.write(to_hex(bytes)); }

 private:
  Sink& inner_;
};

// `process_segment` is called for each segment, and must consume its binary data if it has any.
Status scan_set(const TransactionSetRef& set_ref, const SegmentVisitor& visit,
                const std::function<Status(Scanner&)>& process_segment) {
  const auto source = set_ref.file.slice(set_ref.set.offset, set_ref.set.size).open();
  Scanner scanner(*source, set_ref.interchange.delimiters);
  scanner.has_binary_segments = set_ref.syntax.traits.has_binary_segments;
  while (scanner.next()) {
    visit(scanner.get_segment());
    WB_TRY(process_segment(scanner));
  }
  return scanner.get_status();
}

// Reproduces the header's control number, which may need release characters.
Status write_trailer(std::string& out, const EnvelopeTags& tags, const std::string& control_number,
                     Delimiters delimiters) {
  if (delimiters.release == 0) delimiters.component = delimiters.repetition = 0;
  return write_segment(out, {std::string(tags.close), "1", control_number}, delimiters);
}

}  // namespace

BusinessKeyCollector::BusinessKeyCollector(const Syntax& syntax, const EdiSettings& settings) {
  for (const auto& rule : syntax.traits.key_rules) rules_.push_back(&rule);
  for (const auto& rule : settings.key_rules) rules_.push_back(&rule);
}

void BusinessKeyCollector::visit_segment(const TransactionSet& set, const Segment& segment) {
  const auto tag = segment.get_tag();
  for (const auto* rule : rules_) {
    if (rule->segment != tag || (!rule->type.empty() && rule->type != set.type)) continue;
    if (!rule->qualifier.empty() && segment.get_component(1) != rule->qualifier) continue;
    BusinessKey key{rule->name, escape_unprintable(segment.get_component(rule->element, rule->component))};
    if (key.value.empty() || key.value.size() > limits::max_edi_key_bytes ||
        keys_.size() == limits::max_edi_key_count)
      continue;
    if (unique_keys_.insert(key).second) keys_.push_back(std::move(key));
  }
}

std::vector<BusinessKey> BusinessKeyCollector::extract_keys() {
  unique_keys_.clear();
  return std::exchange(keys_, {});
}

Status read_set(const TransactionSetRef& set_ref, const SegmentVisitor& visit) {
  return scan_set(set_ref, visit, [](Scanner& scanner) {
    if (scanner.has_binary_data()) scanner.read_binary_data();
    return Status();
  });
}

Status write_standalone_interchange(const TransactionSetRef& set_ref, Sink& sink,
                                    const SegmentVisitor& visit) {
  const auto& interchange = set_ref.interchange;
  const auto& terminator = interchange.delimiters.terminator;
  const bool has_group = !set_ref.group.header.empty();
  WB_TRY(sink.write(interchange.service_string_advice + interchange.header + terminator +
                    (has_group ? set_ref.group.header + terminator : "")));
  WB_TRY(scan_set(set_ref, visit, [&](Scanner& scanner) -> Status {
    WB_TRY(sink.write(scanner.get_segment().text));
    if (scanner.has_binary_data()) scanner.read_binary_data(&sink);
    return sink.write(terminator);
  }));
  const auto& traits = set_ref.syntax.traits;
  std::string trailers;
  if (has_group)
    WB_TRY(write_trailer(trailers, traits.group, set_ref.group.control_number, interchange.delimiters));
  WB_TRY(write_trailer(trailers, traits.interchange, interchange.control_number, interchange.delimiters));
  return sink.write(trailers);
}

Status write_json(const TransactionSetRef& set_ref, Sink& sink, const SegmentVisitor& visit) {
  std::string prefix = R"({"segments":[)";
  WB_TRY(scan_set(set_ref, visit, [&](Scanner& scanner) -> Status {
    auto values = scanner.get_segment().get_values();
    if (scanner.has_binary_data()) values.pop_back();
    auto text = std::exchange(prefix, ",") + encode_segment_json(values);
    if (!scanner.has_binary_data()) return sink.write(text);
    text.pop_back();
    WB_TRY(sink.write(text + R"(,{"hex":")"));
    HexSink hex(sink);
    scanner.read_binary_data(&hex);
    return sink.write("\"}]");
  }));
  return sink.write("]}");
}

}  // namespace waybill::edi

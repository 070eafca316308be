#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>

#include "gateway/base/byte_order_mark.hpp"
#include "gateway/base/strings.hpp"
#include "gateway/config/limits.hpp"
#include "gateway/config/syntax/builder.hpp"

namespace waybill::config {
namespace {

Position to_position(const YAML::Mark& mark) { return {mark.line + 1, mark.column + 1}; }

class YamlEventHandler final : public YAML::EventHandler {
 public:
  explicit YamlEventHandler(TreeBuilder& builder) : builder_(builder) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    if (!builder_.root) return;
    builder_.abort_parsing(to_position(mark), "a second document starts here",
                           "remove the --- or ... line above it");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    anchors_[anchor] = builder_.add_scalar(Element::Kind::null, "", to_position(mark));
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    check_tag(mark, tag, "put the value in quotation marks");
    anchors_[anchor] = builder_.add_scalar(Element::Kind::scalar, value, to_position(mark));
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto anchored = anchors_.find(anchor);
    if (anchored == anchors_.end()) {
      builder_.abort_parsing(to_position(mark), "this alias lies inside what it names",
                             "write the value out");
    }
    builder_.add_node(anchored->second, to_position(mark));
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    begin_collection(Element::Kind::list, mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    begin_collection(Element::Kind::map, mark, tag, anchor);
  }
  void OnSequenceEnd() override { end_collection(); }
  void OnMapEnd() override { end_collection(); }

 private:
  // Only the tags that do not change how a value is read here are accepted.
  void check_tag(const YAML::Mark& mark, std::string_view tag, const char* remedy) {
    if (tag == "?" || tag == "!" || (tag.starts_with("tag:yaml.org,2002:") && !tag.ends_with(":binary")))
      return;
    builder_.report_error(to_position(mark), "YAML takes a leading ! for a tag", remedy);
  }

  void begin_collection(Element::Kind kind, const YAML::Mark& mark, const std::string& tag,
                        YAML::anchor_t anchor) {
    check_tag(mark, tag, "remove the tag");
    builder_.begin_collection(kind, to_position(mark));
    open_anchors_.push_back(anchor);
  }

  void end_collection() {
    anchors_[open_anchors_.back()] = builder_.end_collection();
    open_anchors_.pop_back();
  }

  TreeBuilder& builder_;
  std::map<YAML::anchor_t, Tree> anchors_;
  std::vector<YAML::anchor_t> open_anchors_;
};

// yaml-cpp buffers every token of a flow collection before it reports the first, at 500 bytes per bracket.
void reject_excessive_nesting(std::string_view text, TreeBuilder& builder) {
  // Far above limits::max_config_depth, since brackets in comments and quoted text count too.
  constexpr int max_unclosed_brackets = 100'000;
  int unclosed_count = 0;
  for (const char c : text) {
    if ((c == ']' || c == '}') && unclosed_count > 0) --unclosed_count;
    if ((c == '[' || c == '{') && ++unclosed_count > max_unclosed_brackets) {
      builder.abort_parsing({1, 1}, "this is nested far too deep", "check the brackets");
    }
  }
}

// yaml-cpp skips a directive that it does not know.
void reject_unknown_directives(std::string_view text, TreeBuilder& builder) {
  int line_number = 0;
  for (const auto line : split(text, '\n')) {
    ++line_number;
    if (line.starts_with('%') && !line.starts_with("%YAML "))
      builder.abort_parsing({line_number, 1}, "YAML takes a leading % for a directive",
                            "start a comment with #");
  }
}

std::string preprocess_yaml(std::string_view text, TreeBuilder& builder) {
  // Without this marker, yaml-cpp accepts an unclosed quotation mark and reads the rest of the file as the
  // scalar.
  constexpr std::string_view end_marker = "\n...\n";
  std::string yaml(text);
  if (has_utf16_bom(text)) {
    for (const char c : end_marker) yaml += text.front() == '\xFF' ? std::string{c, 0} : std::string{0, c};
    return yaml;
  }
  if (text.contains('\0')) builder.abort_parsing({1, 1}, "this has NUL bytes", "save the file as UTF-8");
  // YAML allows CR alone as a line end, and yaml-cpp does not.
  for (auto index = yaml.find('\r'); index != std::string::npos; index = yaml.find('\r', index + 1)) {
    if (yaml[index + 1] != '\n') yaml[index] = '\n';
  }
  reject_unknown_directives(yaml, builder);
  return yaml.append(end_marker);
}

std::string suggest_yaml_remedy(const YAML::Exception& error, std::string_view text) {
  if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR) return "close the quotation mark that is still open above";
  // Tabs and no-break spaces are invisible, and the parser often fails only some lines later.
  int line_number = 0;
  for (const auto line : split(text, '\n')) {
    const auto location = " on line " + std::to_string(++line_number);
    if (line_number > error.mark.line + 1) break;
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    if (line[line.find_first_not_of(' ')] == '\t') return "indent with spaces, not with the tab" + location;
    if (line.contains("\u00A0")) return "use a plain space for the no-break space" + location;
  }
  return "check the indentation, and put quotation marks around a value that has ${, a colon, a comma or a "
         "leading sign such as * or @";
}

}  // namespace

void build_from_yaml(std::string_view text, TreeBuilder& builder) {
  reject_excessive_nesting(text, builder);
  std::istringstream input(preprocess_yaml(text, builder));
  try {
    YAML::Parser parser(input);
    YamlEventHandler handler(builder);
    while (parser.HandleNextDocument(handler)) {
    }
  } catch (const YAML::Exception& error) {
    builder.abort_parsing(to_position(error.mark),
                          "this is not valid YAML (" + escape_unprintable(error.msg) + ")",
                          suggest_yaml_remedy(error, text));
  }
}

}  // namespace waybill::config

#include "protocols/xml/schema.hpp"

#include <fmt/core.h>
#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <libxml/xmlschemas.h>

#include <mutex>

#include "gateway/base/strings.hpp"
#include "protocols/xml/limits.hpp"

namespace waybill::xml {
namespace {

template <typename T>
using XmlPtr = std::unique_ptr<T, void (*)(T*)>;

// During its lifetime, captures the first error that libxml2 raises on this thread, and keeps all errors off
// stderr.
class FirstErrorCapture {
 public:
  FirstErrorCapture() {
    static std::once_flag once;
    std::call_once(once, xmlInitParser);
    // The error is const in some versions only.
    xmlSetStructuredErrorFunc(this, [](void* self, auto* error) {
      if (error->level < XML_ERR_ERROR) return;
      static_cast<FirstErrorCapture*>(self)->record_error(error->line, error->message ? error->message : "");
    });
  }
  FirstErrorCapture(const FirstErrorCapture&) = delete;
  FirstErrorCapture& operator=(const FirstErrorCapture&) = delete;
  ~FirstErrorCapture() { xmlSetStructuredErrorFunc(nullptr, nullptr); }

  void record_error(long line, std::string_view reason) {
    constexpr std::size_t max_message_bytes = 600;
    if (has_error()) return;
    reason = trim(reason.substr(0, std::min(reason.find('\n'), max_message_bytes)));
    text_ =
        line > 0 ? fmt::format("line {}: {}", line, escape_unprintable(reason)) : escape_unprintable(reason);
  }
  bool has_error() const { return !text_.empty(); }
  std::unexpected<Error> make_error(Code code) const {
    return fail(code, has_error() ? text_ : "it is not XML");
  }

 private:
  std::string text_;
};

// xs:import, xs:include and xs:redefine, which are direct children of the root.
Status reject_external_schemas(xmlDoc& xsd) {
  for (auto* node = xmlFirstElementChild(xmlDocGetRootElement(&xsd)); node;
       node = xmlNextElementSibling(node)) {
    if (!xmlHasProp(node, reinterpret_cast<const xmlChar*>("schemaLocation"))) continue;
    return fail(
        Code::configuration,
        fmt::format("line {}: xs:{} names another file, and a schema must be whole in one; copy the "
                    "definitions into it",
                    xmlGetLineNo(node), escape_unprintable(reinterpret_cast<const char*>(node->name))));
  }
  return {};
}

// Forwards SAX events from the parser to the validator. The parser has no handler that would load a resource,
// and each text node is forwarded in one call, because the validator takes quadratic time to concatenate
// chunks.
class StreamingValidator {
 public:
  explicit StreamingValidator(xmlSchema* schema)
      : validator_(xmlSchemaNewValidCtxt(schema), xmlSchemaFreeValidCtxt) {
    plug_.reset(xmlSchemaSAXPlug(validator_.get(), &validator_handler_, &validator_context_));
    auto sax_handler = make_sax_handler();
    parser_.reset(xmlCreatePushParserCtxt(&sax_handler, this, nullptr, 0, nullptr));
    if (!plug_ || !parser_) throw std::bad_alloc();
    xmlCtxtUseOptions(parser_.get(), XML_PARSE_NONET);
    xmlSchemaSetValidStructuredErrors(
        validator_.get(),
        [](void* self, auto* error) {
          if (error->level >= XML_ERR_ERROR)
            from_context(self).reject_document(error->message ? error->message : "not valid");
        },
        this);
  }

  Status validate(Source& document) {
    for (bool has_started = false;; has_started = true) {
      auto chunk = WB_TRY(document.next());
      if (chunk.empty() && !has_started) return fail(Code::invalid_document, "the document is empty");
      if (chunk.empty()) return parse({});
      while (!chunk.empty()) {
        const auto slice = chunk.substr(0, limits::chunk_bytes);
        WB_TRY(parse(slice));
        chunk.remove_prefix(slice.size());
      }
    }
  }

 private:
  static StreamingValidator& from_context(void* self) { return *static_cast<StreamingValidator*>(self); }

  static xmlSAXHandler make_sax_handler() {
    xmlSAXHandler sax_handler{};
    sax_handler.initialized = XML_SAX2_MAGIC;
    sax_handler.startElementNs = [](void* self, auto... element) {
      auto& validator = from_context(self);
      if (++validator.depth_ > limits::max_xml_depth) {
        validator.reject_document(
            fmt::format("elements are nested deeper than the limit of {}", limits::max_xml_depth));
      }
      if (validator.flush_text())
        validator.validator_handler_->startElementNs(validator.validator_context_, element...);
    };
    sax_handler.endElementNs = [](void* self, auto... element) {
      auto& validator = from_context(self);
      --validator.depth_;
      validator.has_root_ = true;
      if (validator.flush_text())
        validator.validator_handler_->endElementNs(validator.validator_context_, element...);
    };
    sax_handler.characters = [](void* self, const xmlChar* text, int size) {
      from_context(self).add_text(text, size);
    };
    sax_handler.cdataBlock = sax_handler.ignorableWhitespace = sax_handler.characters;
    sax_handler.entityDecl = [](void* self, auto...) {
      from_context(self).reject_document("a document may not declare entities");
    };
    sax_handler.attributeDecl = [](void* self, const xmlChar*, const xmlChar*, int, int,
                                   const xmlChar* default_value, xmlEnumeration* choices) {
      xmlFreeEnumeration(choices);
      if (default_value) from_context(self).reject_document("a document may not declare default attributes");
    };
    return sax_handler;
  }

  // An empty `slice` marks the end of the document.
  Status parse(std::string_view slice) {
    const int result =
        xmlParseChunk(parser_.get(), slice.data(), static_cast<int>(slice.size()), slice.empty());
    if (result != 0 || error_.has_error() || (slice.empty() && !has_root_))
      return error_.make_error(Code::invalid_document);
    return {};
  }

  void reject_document(std::string_view reason) {
    error_.record_error(xmlSAX2GetLineNumber(parser_.get()), reason);
  }

  void add_text(const xmlChar* text, int size) {
    text_.append(reinterpret_cast<const char*>(text), size);
    if (text_.size() > limits::max_xml_text_bytes) {
      reject_document(fmt::format("a text is longer than the limit of {} bytes", limits::max_xml_text_bytes));
    }
  }

  // Returns false once validation has failed.
  bool flush_text() {
    if (!text_.empty() && !error_.has_error()) {
      validator_handler_->characters(validator_context_, reinterpret_cast<const xmlChar*>(text_.c_str()),
                                     static_cast<int>(text_.size()));
    }
    text_.clear();
    return !error_.has_error();
  }

  FirstErrorCapture error_;
  // Outlives the validator, which keeps names from the parser's dictionary.
  XmlPtr<xmlParserCtxt> parser_{nullptr, [](xmlParserCtxt* parser) {
                                  xmlFreeDoc(parser->myDoc);
                                  xmlFreeParserCtxt(parser);
                                }};
  XmlPtr<xmlSchemaValidCtxt> validator_;
  xmlSAXHandler* validator_handler_ = nullptr;
  void* validator_context_ = nullptr;
  XmlPtr<xmlSchemaSAXPlugStruct> plug_{nullptr,
                                       [](xmlSchemaSAXPlugStruct* plug) { xmlSchemaSAXUnplug(plug); }};
  std::string text_;
  int depth_ = 0;
  bool has_root_ = false;
};

}  // namespace

Result<Schema> Schema::compile(std::string_view xsd) {
  if (xsd.size() > limits::max_trading_config_bytes)
    return fail(Code::configuration, "the schema is too large");
  const FirstErrorCapture error;
  const std::shared_ptr<xmlDoc> tree(xmlReadMemory(xsd.data(), static_cast<int>(xsd.size()), nullptr, nullptr,
                                                   XML_PARSE_NONET | XML_PARSE_BIG_LINES),
                                     xmlFreeDoc);
  if (!tree) return error.make_error(Code::configuration);
  WB_TRY(reject_external_schemas(*tree));
  const XmlPtr<xmlSchemaParserCtxt> parser(xmlSchemaNewDocParserCtxt(tree.get()), xmlSchemaFreeParserCtxt);
  auto* compiled = xmlSchemaParse(parser.get());
  if (!compiled) return error.make_error(Code::configuration);
  Schema schema;
  // The schema points into the tree.
  schema.schema_.reset(compiled, [tree](xmlSchema* compiled_schema) { xmlSchemaFree(compiled_schema); });
  return schema;
}

Status Schema::validate(Source& document) const {
  return StreamingValidator(schema_.get()).validate(document);
}

}  // namespace waybill::xml

#include "protocols/xml/completeness.hpp"

#include <libxml/parser.h>

#include <memory>
#include <mutex>

#include "gateway/base/limits.hpp"

namespace waybill::xml {
namespace {

class RootElementTracker : NonCopyable {
 public:
  RootElementTracker() {
    static std::once_flag once;
    std::call_once(once, xmlInitParser);
    // Keeps errors off stderr. The error is const in some versions only.
    xmlSetStructuredErrorFunc(nullptr, [](void*, auto*) {});
    xmlSAXHandler sax_handler{};
    sax_handler.initialized = XML_SAX2_MAGIC;
    sax_handler.startElementNs = [](void* self, auto...) {
      ++static_cast<RootElementTracker*>(self)->depth_;
    };
    sax_handler.endElementNs = [](void* self, auto...) {
      auto& tracker = *static_cast<RootElementTracker*>(self);
      if (--tracker.depth_ == 0) tracker.is_root_closed_ = true;
    };
    parser_ = xmlCreatePushParserCtxt(&sax_handler, this, nullptr, 0, nullptr);
    if (parser_ == nullptr) throw std::bad_alloc();
    xmlCtxtUseOptions(parser_, XML_PARSE_NONET);
  }

  ~RootElementTracker() override {
    xmlFreeDoc(parser_->myDoc);
    xmlFreeParserCtxt(parser_);
    xmlSetStructuredErrorFunc(nullptr, nullptr);
  }

  Result<bool> is_truncated(Source& document) {
    for (auto chunk = WB_TRY(document.next()); !chunk.empty();) {
      const auto slice = chunk.substr(0, limits::chunk_bytes);
      xmlParseChunk(parser_, slice.data(), static_cast<int>(slice.size()), 0);
      if (parser_->wellFormed == 0 || is_root_closed_) return false;
      chunk.remove_prefix(slice.size());
      if (chunk.empty()) chunk = WB_TRY(document.next());
    }
    xmlParseChunk(parser_, nullptr, 0, 1);
    return !is_root_closed_;
  }

 private:
  xmlParserCtxt* parser_ = nullptr;
  int depth_ = 0;
  bool is_root_closed_ = false;
};

}  // namespace

Result<bool> is_truncated(Source& document) { return RootElementTracker().is_truncated(document); }

}  // namespace waybill::xml

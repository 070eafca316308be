#pragma once

#include <memory>
#include <string_view>

#include "gateway/base/stream.hpp"

struct _xmlSchema;

namespace waybill::xml {

// An XSD, compiled once and safe to share between threads. Neither it nor a document can reach a file or
// the network.
class Schema {
 public:
  // Fails with Code::configuration, naming the line and the cause.
  static Result<Schema> compile(std::string_view xsd);
  // Streams. Fails with Code::invalid_document, naming the line and the cause.
  Status validate(Source& document) const;

 private:
  std::shared_ptr<_xmlSchema> schema_;
};

}  // namespace waybill::xml

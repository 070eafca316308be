#pragma once

#include <string>
#include <utility>

#include "gateway/base/stream.hpp"

namespace waybill::smime {

// Converts line endings as a partner that treats a document as text would, to diagnose a digest mismatch. An
// empty `line_ending` disables conversion. Borrows `out`.
class LineEndingConverter final : public Sink {
 public:
  LineEndingConverter(Sink& out, std::string_view line_ending) : out_(out), line_ending_(line_ending) {}

  Status write(std::string_view bytes) override {
    if (line_ending_.empty()) return out_.write(bytes);
    std::string converted;
    for (const char c : bytes) {
      if (std::exchange(is_after_cr_, c == '\r') && c != '\n') converted += '\r';
      if (c == '\n') converted += line_ending_;
      if (c != '\n' && c != '\r') converted += c;
    }
    return out_.write(converted);
  }

  Status finish() { return out_.write(is_after_cr_ ? "\r" : ""); }

 private:
  Sink& out_;
  std::string_view line_ending_;
  bool is_after_cr_ = false;
};

}  // namespace waybill::smime

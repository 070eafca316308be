#include <algorithm>

#include "protocols/stomp/frame.hpp"
#include "tests/fuzz/targets/support.hpp"

// The input is what a broker sends.
namespace waybill::fuzz {
namespace {

struct ParsedFrames {
  std::vector<std::pair<stomp::FrameHeader, std::string>> complete_frames;
  std::string error_code;

  std::string serialize() const {
    auto output = error_code;
    for (const auto& [header, body] : complete_frames) output += stomp::write_frame(header, body);
    return output;
  }
};

ParsedFrames parse_frames(std::string_view input, std::size_t chunk_size) {
  ParsedFrames frames;
  stomp::Parser parser;
  StringSink body;
  ChunkedSource source(input, chunk_size);
  for (auto bytes = *source.next(); !bytes.empty(); bytes = bytes.empty() ? *source.next() : bytes) {
    const auto header = parser.read(bytes, body);
    if (!header) return {frames.complete_frames, check_rejection(header.error())};
    if (*header) frames.complete_frames.emplace_back(**header, std::exchange(body.text, {}));
  }
  return frames;
}

bool run_stomp(std::string_view input) {
  const auto frames = parse_frames(input, SIZE_MAX);
  const auto chunked = parse_frames(input, get_chunk_size(input));
  // Without content-length, whether a NUL ends the body is a heuristic that depends on the rest of the chunk.
  if (std::ranges::count(input, '\0') == std::ssize(frames.complete_frames))
    require_equal(frames.serialize(), chunked.serialize(), "chunks make no difference");
  for (auto [header, body] : frames.complete_frames) {
    header.command = "MESSAGE";
    header.headers.erase("content-length");
    const auto reparsed = parse_frames(stomp::write_frame(header, body, true), get_chunk_size(input));
    header.headers.add("content-length", std::to_string(body.size()));
    if (!reparsed.complete_frames.at(0).first.is_oversized)
      require_equal(reparsed.serialize(), stomp::write_frame(header, body), "a counted frame comes back");
  }
  return frames.error_code.empty() && !frames.complete_frames.empty();
}

std::vector<std::string> make_stomp_seeds() {
  return {stomp::write_frame({"CONNECTED", {{"version", "1.2"}, {"server", "a\\b"}}}) + "\r\n\n" +
              stomp::write_frame({"RECEIPT", {{"receipt-id", "1"}}}),
          stomp::write_frame({"MESSAGE", {{"ack", "a:b\n"}}}, std::string("a\0b", 3), true),
          stomp::write_frame({"MESSAGE", {{"message-id", "1"}}}, "a\xc0\x80\xed\xa0\xbd\xed\xb8\x80z"),
          stomp::write_frame({"ERROR", {{"message", "no"}}}, std::string("a\0b", 3))};
}

}  // namespace

Target make_stomp_target() { return {run_stomp, make_stomp_seeds}; }

}  // namespace waybill::fuzz

#include "protocols/stomp/frame.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace waybill::stomp {
namespace {

using namespace std::string_literals;

struct ParsedFrame {
  FrameHeader header;
  std::string body;
};

Result<std::vector<ParsedFrame>> parse_in_chunks(std::string_view input, std::size_t chunk_bytes) {
  std::vector<ParsedFrame> frames;
  Parser parser;
  StringSink body;
  for (std::size_t offset = 0; offset < input.size(); offset += chunk_bytes) {
    for (auto chunk = input.substr(offset, chunk_bytes); !chunk.empty();) {
      if (auto header = WB_TRY(parser.read(chunk, body)))
        frames.push_back({*header, std::exchange(body.text, {})});
    }
  }
  return frames;
}

RC_GTEST_PROP(StompFrame, RoundTripsAnyTextWithAnyChunkSize,
              (const std::string& name, const std::string& value, const std::vector<char>& bytes)) {
  const std::string body(bytes.begin(), bytes.end());
  const FrameHeader header{"MESSAGE", {{"x" + name, value + "\r\n:\\"}}};
  const auto encoded_frame = write_frame(header, body, true);
  const auto frames =
      parse_in_chunks(encoded_frame + "\n\r\n" + encoded_frame, *rc::gen::inRange<std::size_t>(1, 200))
          .value();
  RC_ASSERT(frames.size() == 2U);
  for (const auto& frame : frames) {
    RC_ASSERT(*frame.header.headers.begin() == *header.headers.begin());
    RC_ASSERT(frame.body == body);
  }
}

TEST(StompFrame, EscapesHeadersExceptInConnectFrame) {
  EXPECT_EQ(write_frame({"CONNECT", {{"passcode", "a:b"}}}), "CONNECT\npasscode:a:b\n\n\0"s);
  EXPECT_EQ(write_frame({"SEND", {{"a", "b:c"}}}, "hi", true), "SEND\na:b\\cc\ncontent-length:2\n\nhi\0"s);
}

TEST(StompFrame, UsesFirstValueOfRepeatedHeader) {
  const auto frames =
      parse_in_chunks("MESSAGE\r\ncontent-length:1\r\ncontent-length:9\r\n\r\n\0\0"s, 1).value();
  ASSERT_EQ(frames.size(), 1U);
  EXPECT_EQ(frames[0].body, "\0"s);
}

TEST(StompFrame, BodyWithoutContentLengthEndsAtNulBeforeNextFrame) {
  const auto frames = parse_in_chunks("MESSAGE\n\na\0b\0RECEIPT\n\n\0"s, 100).value();
  ASSERT_EQ(frames.size(), 2U);
  EXPECT_EQ(frames[0].body, "a\0b"s);
}

TEST(StompFrame, ConvertsModifiedUtf8OnlyWithoutContentLength) {
  const auto modified_utf8 = "é\xc0\x80\xed\xa0\xbd\xed\xb3\xa6 한"s;
  for (const std::size_t chunk_bytes : {1, 4, 100}) {
    const auto frames = parse_in_chunks(
        write_frame({"MESSAGE"}, modified_utf8) + write_frame({"MESSAGE"}, modified_utf8, true), chunk_bytes);
    EXPECT_EQ(frames.value().at(0).body, "é\0📦 한"s);
    EXPECT_EQ(frames.value().at(1).body, modified_utf8);
  }
}

TEST(StompFrame, OversizedHeadersAreDroppedButTheFrameCanBeAcknowledged) {
  FrameHeader header{"MESSAGE", {{"long", std::string(2 * limits::max_stomp_line_bytes, 'x')}}};
  for (int i = 0; i < 1000; ++i) header.headers.add("many", std::string(1000, 'x'));
  header.headers.add("ack", "7");
  const auto frames = parse_in_chunks(write_frame(header, "body", true), 4096).value();
  ASSERT_EQ(frames.size(), 1U);
  EXPECT_TRUE(frames[0].header.is_oversized);
  EXPECT_LT(frames[0].header.headers.size(), 100U);
  EXPECT_EQ(frames[0].header.headers.get("ack"), "7");
  EXPECT_EQ(frames[0].body, "body");
}

TEST(StompFrame, OtherProtocolsAndWrongLengthsAreErrors) {
  for (const auto& input :
       {"HTTP/1.1 400 Bad\r\n"s, "MESSAGE\ncontent-length:-1\n"s, "MESSAGE\ncontent-length:1\n\nab\0"s})
    EXPECT_FALSE(parse_in_chunks(input, 3)) << input;
}

}  // namespace
}  // namespace waybill::stomp

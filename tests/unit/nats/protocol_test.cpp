#include "protocols/nats/protocol.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace waybill::nats {
namespace {

RC_GTEST_PROP(NatsProtocol, AMessageIsParsedOnlyOnceItIsComplete,
              (const std::vector<char>& bytes, bool has_headers)) {
  NatsMessage sent{.subject = "a.b", .data = {bytes.begin(), bytes.end()}, .reply_subject = "_INBOX.1"};
  if (has_headers) sent.headers = {{"toTp", "globex"}, {"closure", "a: b"}};
  auto encoded = encode_publish(sent).value();
  encoded.replace(encoded.find("PUB a.b"), 7, "MSG a.b 42");

  const auto prefix_size = *rc::gen::inRange<std::size_t>(0, encoded.size());
  auto input = std::string_view(encoded).substr(0, prefix_size);
  RC_ASSERT(!parse_operation(input).value().has_value());
  RC_ASSERT(input.size() == prefix_size);

  input = encoded;
  const auto operation = parse_operation(input).value().value_or(ServerOperation());
  RC_ASSERT(input.empty());
  RC_ASSERT(operation.subscription_id == 42);
  RC_ASSERT(operation.message.reply_subject == sent.reply_subject);
  RC_ASSERT(operation.message.data == sent.data);
  RC_ASSERT(operation.message.headers == sent.headers);
}

RC_GTEST_PROP(NatsProtocol, CorruptInputIsRejectedOrConsumedWithinItsBounds, (char replacement)) {
  std::string encoded = "HMSG a 1 r 22 24\r\nNATS/1.0 503\r\nk: v\r\n\r\nhi\r\n";
  encoded[*rc::gen::inRange<std::size_t>(0, encoded.size())] = replacement;
  std::string_view input = encoded;
  const auto operation = parse_operation(input);
  RC_ASSERT((input.size() < encoded.size()) == (operation && operation->has_value()));
}

TEST(NatsProtocol, ReadsAStatusAndSkipsEmptyHeaders) {
  std::string_view input = "HMSG a 1 26 26\r\nNATS/1.0 503\r\nk: v\r\ne:\r\n\r\n\r\n";
  const auto message = parse_operation(input).value().value_or(ServerOperation()).message;
  EXPECT_EQ(message.status, 503);
  EXPECT_EQ(message.headers, (Fields{{"k", "v"}}));
  EXPECT_FALSE(message.has_malformed_headers);
}

TEST(NatsProtocol, RejectsImpossibleSizes) {
  for (std::string_view input : {"MSG a 1 -1\r\n", "MSG a 1 99999999999\r\n", "HMSG a 1 5 2\r\nab\r\n",
                                 "MSG a\r\n", "MSG a 1 1\r\nabc"})
    EXPECT_FALSE(parse_operation(input)) << input;
}

TEST(NatsProtocol, LineBreaksCannotInjectAnOperation) {
  EXPECT_FALSE(encode_publish({.subject = "a\r\nPUB b"}));
  EXPECT_FALSE(
      encode_publish({.subject = "a", .headers = {{"k", "v\r\nx: y"}}}).value().contains("\r\nx: y"));
}

}  // namespace
}  // namespace waybill::nats

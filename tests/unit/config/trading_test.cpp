#include <rapidcheck.h>

#include "tests/unit/config/support.hpp"

namespace waybill::config {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view all_keys_yaml = R"(
hosts:
  acme:
    as2_id: Acme Corp
    email: edi@acme.example
    x12: {qualifier: 01, id: 007}
    edifact: {id: ACME}
    keys:
      - {certificate: acme.crt, key: acme.key}
      - {certificate: globex.crt, key: globex.key, from: 2027-06-01}
partners:
  globex:
    as2_id: GLOBEX
    certificates: [{certificate: globex.crt, from: "2026-01-01T12:00:00+01:00", until: 2027-06-01}]
    login: {user: globex, password: hunter2}
    client_certificates: [{certificate: globex.crt}]
agreements:
  - partner: globex
    standard: ezcomm
    duplicate_window: 0
    send:
      transport: AS2
      url: https://globex.example/as2
      trust: globex.crt
      sign: SHA-512
      signature_padding: pss
      encrypt: AES-128-GCM
      key_transport: oaep
      compress: True
      receipt: Async
      signed_receipt: no
      receipt_timeout: 120m
      connections: 3
      timeout: 5s
      bearer_token: hunter3
      client_certificate: {certificate: acme.crt, key: acme.key}
      headers: {X-Api-Key: hunter4}
      proxy: https://me:hunter5@proxy.example:3128
      retry: {first: 1s, max: 2s, give_up_after: 3s}
    receive:
      - {transport: as2, require: [signed], receipt_urls: ["https://mdn.globex.example/"]}
      - {transport: https}
    operations:
      Orders/1.0/Quote: {type: sync, request_schema: "<schema a='$${b}'>\r\n\t</schema>\n"}
      Orders/1.0/Order: {type: async, response_schema: "base64:PGE+6TwvYT4="}
      Orders/1.0/Note:
listeners:
  erp: {subject: "AX.BC.*.*.RESPONDER.>", kind: Tap, description: "ERP: orders"}
  "null": {subject: a}
)";

TEST(TradingConfig, ReadsParties) {
  const auto trading = bundle_and_parse(ConfigDirectory(), all_keys_yaml).trading;
  const auto& host = trading.hosts.at("acme");
  EXPECT_EQ(host.as2_id, "Acme Corp");
  EXPECT_EQ(host.x12->qualifier + host.x12->id, "01007");
  EXPECT_TRUE(host.keys.at(0).key_pair.key.starts_with("-----BEGIN PRIVATE KEY"));
  EXPECT_EQ(host.keys.at(1).active_from, *parse_time("2027-06-01"));
  const auto& partner = trading.partners.at("globex");
  EXPECT_EQ(partner.certificates.at(0).active_from, *parse_time("2026-01-01T11:00:00Z"));
  EXPECT_EQ(partner.certificates.at(0).trusted_until, *parse_time("2027-06-02") - 1us);
  EXPECT_EQ(partner.credentials->password, "hunter2");
  EXPECT_EQ(trading.listeners.at(0).kind, ListenerKind::tap);
}

TEST(TradingConfig, ReadsAgreements) {
  const auto agreement = bundle_and_parse(ConfigDirectory(), all_keys_yaml).trading.agreements.at(0);
  EXPECT_EQ(agreement.host + agreement.standard, "acmeEZComm");
  EXPECT_EQ(agreement.duplicate_window, 0s);
  const auto& send = *agreement.send;
  EXPECT_EQ(send.smime.sign, Digest::sha512);
  EXPECT_EQ(send.smime.encrypt, Cipher::aes128_gcm);
  EXPECT_EQ(send.smime.compress, Compression::before_signing);
  EXPECT_EQ(send.mdn_mode, MdnMode::async);
  EXPECT_FALSE(send.request_signed_mdn);
  EXPECT_EQ(send.mdn_timeout, 2h);
  EXPECT_EQ(send.max_connections, 3);
  EXPECT_EQ(send.endpoint.headers.get("x-api-key"), "hunter4");
  EXPECT_EQ(send.retry.max_retry_duration, 3s);
  EXPECT_TRUE(agreement.receive.at(0).required_security.signature);
  EXPECT_FALSE(agreement.receive.at(0).required_security.encryption);
  EXPECT_EQ(agreement.operations.size(), 4);
  EXPECT_EQ(agreement.operations.at("Orders/1.0/Quote").timeout, 30s);
  EXPECT_EQ(agreement.operations.at("Orders/1.0/Quote").request_schema, "<schema a='${b}'>\r\n\t</schema>\n");
  EXPECT_EQ(agreement.operations.at("Orders/1.0/Order").response_schema, "<a>\xE9</a>");
}

TEST(TradingConfig, OmitsDefaultsFromCanonicalDocument) {
  const ConfigDirectory config_directory;
  EXPECT_EQ(
      bundle_and_parse(config_directory,
                       make_send_yaml("sign: sha256, compress: false, retry: {max: 900s}, connections: 20"))
          .json,
      bundle_and_parse(config_directory, make_send_yaml("")).json);
}

TEST(TradingConfig, OmitsSecretsFromCanonicalDocumentAndDiff) {
  const auto document = bundle_and_parse(ConfigDirectory(), all_keys_yaml);
  const auto visible_text = document.json + join(diff_trading("{}", document.json), "\n");
  EXPECT_FALSE(visible_text.contains("hunter") || visible_text.contains("PRIVATE KEY")) << visible_text;
  EXPECT_EQ(document.secrets.size(), 6);
}

TEST(TradingConfig, YamlAndJsonExportsRoundTrip) {
  const ConfigDirectory config_directory;
  const auto document = bundle_and_parse(config_directory, all_keys_yaml);
  for (const auto& text : {format_trading_yaml(document.json), document.json}) {
    EXPECT_EQ(bundle_and_parse(config_directory, text, document.secrets).json, document.json);
    EXPECT_EQ(get_value_or_throw(parse_on_gateway(text, document.secrets)).json, document.json);
  }
  const auto restored = get_value_or_throw(restore_trading(document.json, document.secrets));
  EXPECT_EQ(restored.json, document.json);
  EXPECT_EQ(restored.secrets, document.secrets);
  EXPECT_EQ(restored.trading.hosts.at("acme").keys[0].key_pair.key,
            document.trading.hosts.at("acme").keys[0].key_pair.key);
  EXPECT_EQ(get_value_or_throw(parse_on_gateway(format_trading_yaml("{}"))).json, "{}");
}

TEST(TradingConfig, ArbitraryTextRoundTripsThroughExport) {
  const std::vector<std::string> fragments{"$",    "$${",  "}", " ",    "#", ":", "-",      "'",
                                           "\\\"", "\\\\", "é", "null", "1", "s", "\\n",    "\\t",
                                           "\\r",  "---",  "|", "a",    "<", "*", "\\u2028"};
  EXPECT_TRUE(rc::check([&] {
    const auto text = join(*rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(fragments)), "");
    const auto listener =
        parse_on_gateway(R"({"listeners": {"a": {"subject": "a", "description": ")" + text + "\"}}}");
    const auto schema = get_value_or_throw(
        parse_on_gateway(R"({"hosts": {"a": {}}, "partners": {"b": {}}, "agreements": [{"partner": "b",
        "operations": {"a/b/c": {"request_schema": "<)" +
                         text + "\\n\"}}}]}"));
    for (const auto& json : {schema.json, listener ? listener->json : "{}"}) {
      RC_ASSERT(get_value_or_throw(parse_on_gateway(format_trading_yaml(json))).json == json);
    }
  }));
}

TEST(TradingConfig, AcceptsBomUtf16AndAnyLineEnding) {
  const ConfigDirectory config_directory;
  std::string windows = "\xEF\xBB\xBF---\r\n";
  std::string utf16 = "\xFF\xFE";
  std::string old_mac;
  for (const char c : all_keys_yaml) {
    old_mac += c == '\n' ? '\r' : c;
    windows += c == '\n' ? " \r\n" : std::string(1, c);
    utf16 += {c, '\0'};
  }
  const auto expected = get_value_or_throw(config_directory.bundle(all_keys_yaml));
  EXPECT_EQ(get_value_or_throw(config_directory.bundle(windows + "...\r\n")), expected);
  EXPECT_EQ(get_value_or_throw(config_directory.bundle(utf16)), expected);
  EXPECT_EQ(get_value_or_throw(config_directory.bundle(old_mac)), expected);
}

TEST(TradingConfig, ResolvesAliasesAndMergeKeys) {
  const auto listeners =
      get_value_or_throw(
          parse_on_gateway("listeners: {a: &a {subject: x, kind: tap}, b: {<<: *a, subject: y}}"))
          .trading.listeners;
  EXPECT_EQ(listeners.at(1).subject, "y");
  EXPECT_EQ(listeners.at(1).kind, ListenerKind::tap);
}

TEST(TradingConfig, FormatsDiffAsOneLinePerChange) {
  const ConfigDirectory config_directory;
  const auto before =
      bundle_and_parse(config_directory, make_send_yaml("bearer_token: one, sign: sha1")).json;
  auto yaml = make_send_yaml("bearer_token: two, connections: 2") + "listeners: {erp: {subject: a.b}}";
  yaml.replace(yaml.find("BARE"), 4, "NAKED, certificates: [{certificate: acme.crt}]");
  auto changes = diff_trading(before, bundle_and_parse(config_directory, yaml).json);
  ASSERT_EQ(changes.size(), 6);
  EXPECT_TRUE(changes[1].starts_with("+ partners.bare.certificates[CN=acme (SHA-256 ")) << changes[1];
  changes.erase(changes.begin() + 1);
  EXPECT_EQ(join(changes, "\n"), R"(~ partners.bare.as2_id: BARE -> NAKED
- agreements[acme/globex].send.sign: sha1
~ agreements[acme/globex].send.bearer_token: (secret) changed
+ agreements[acme/globex].send.connections: 2
+ listeners.erp: {subject: a.b})");
  EXPECT_TRUE(diff_trading(before, before).empty());
}

}  // namespace
}  // namespace waybill::config

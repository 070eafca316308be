#include <rapidcheck.h>

#include "gateway/config/limits.hpp"
#include "tests/unit/config/support.hpp"

namespace waybill::config {
namespace {

// Expects exactly one diagnostic for each YAML text, containing the paired substring. Secrets contain
// "hunter", which no diagnostic may include.
void expect_diagnostics(const std::vector<std::pair<std::string, std::string>>& cases) {
  const ConfigDirectory config_directory;
  for (const auto& [yaml, expected] : cases) {
    const auto bundled = config_directory.bundle(yaml);
    const auto diagnostic_text = format_diagnostics(bundled);
    SCOPED_TRACE(yaml.substr(0, 500).append("\n").append(diagnostic_text));
    EXPECT_TRUE(diagnostic_text.contains(expected)) << expected;
    EXPECT_FALSE(diagnostic_text.contains("hunter"));
    if (bundled) continue;
    EXPECT_EQ(bundled.error().size(), 1);
    EXPECT_GT(bundled.error().front().line, 0);
    EXPECT_FALSE(bundled.error().front().remedy.empty());
  }
}

TEST(Diagnostics, AreAllReportedInLineOrder) {
  EXPECT_EQ(format_diagnostics(parse_on_gateway(R"(listeners:
  erp: {subject: a, knid: tap}
partners:
  a: {as2_id: [A]}
  a: {}
)")),
            R"(line 2:21: listeners.erp: unknown key "knid"; did you mean "kind"?
line 4:7: partners.a.as2_id: expected a single value; put it in quotation marks if it starts with { or [
line 5:3: duplicate key "a", first given on line 4; keep one of them
)");
}

TEST(Diagnostics, IncludePositionsForJsonInput) {
  const auto diagnostic_text =
      format_diagnostics(parse_on_gateway("{\"hosts\": {},\n \"hosts\": {},\n \"partner\": 1}"));
  EXPECT_TRUE(diagnostic_text.contains("line 2:3: duplicate key") &&
              diagnostic_text.contains("line 3:3: unknown key"))
      << diagnostic_text;
}

TEST(Diagnostics, ReportSyntaxErrors) {
  expect_diagnostics(
      {{"# nothing\n", "is empty"},
       {"- a", "expected keys"},
       {"hosts: {}\n---\npartners: {}", "second document"},
       {"listeners:\n  a:\n    subject: \"a\npartners: {}\n", "still open"},
       {"hosts: {a: ", "not valid YAML"},
       {"hosts:\n\ta:\n\t\tas2_id: A\npartners:\n", "the tab on line 2"},
       {"hosts:\u00A0\n  a: {}\n", "no-break space on line 1"},
       {"hosts: &a {b: *a}", "inside what it names"},
       {"agreements: {partner: a}", "expected a list"},
       {"hosts: {a: {as2_id: caf\xE9}}", "UTF-8"},
       {make_send_yaml("bearer_token: !hunter 2"), "tag"},
       {make_send_yaml("bearer_token: a,hunter2"), "unknown key without a value"},
       {make_send_yaml("bearer_token: '${WAYBILL_NEVER_SET}'"), "WAYBILL_NEVER_SET is not set"},
       {make_send_yaml("bearer_token: '${A:-hunter2}'"), "write ${NAME}"}});
}

TEST(Diagnostics, ReportInvalidParties) {
  expect_diagnostics(
      {{"partners: {a: {as2_id: X}, b: {as2_id: X}}", "\"a\" has the same `as2_id`"},
       {"partners: {a: {login: &l {user: u, password: hunter2}}, b: {login: *l}}", "the same `user`"},
       {"partners: {a: {login: {user: u, password: ''}}}", "is empty"},
       {"partners: {'a b': {}}", "not a valid name"},
       {"partners: {a: {email: nobody}}", "not a mail address"},
       {"partners: {a: {x12: {qualifier: ZZ, id: 1234567890123456}}}", "1 to 15"},
       {"partners: {a: {certificates: [{certificate: gone.crt}]}}", "gone.crt\": No such file"},
       {"partners: {a: {certificates: [{certificate: acme.key}]}}", "holds no certificate"},
       {"partners: {a: {certificates: [{certificate: acme.crt, until: 01/02/2027}]}}", "not a date"},
       {"hosts: {a: {keys: [{certificate: acme.crt, key: globex.key}]}}", "does not match"},
       {"hosts: {a: {keys: [{certificate: acme.crt}]}}", "holds no private key"},
       {"listeners: {a: {subject: 'a.>.b'}}", "> before its end"},
       {"listeners: {a: {subject: a, kind: reliable}}", "certified, tap"}});
}

TEST(Diagnostics, ReportInvalidAgreements) {
  expect_diagnostics(
      {{make_agreements_yaml("{partner: glbex}"), "did you mean \"globex\"?"},
       {make_agreements_yaml("{host: initech, partner: globex}"), "unknown host"},
       {make_agreements_yaml("{partner: globex}, {host: acme, partner: globex}"), "duplicate agreement"},
       {make_agreements_yaml("{partner: bare, send: {transport: as2, url: 'http://a'}}"),
        "no certificate for encryption"},
       {make_agreements_yaml("{partner: bare, send: {transport: as2, url: 'http://a', encrypt: none}}"),
        "signed_receipt: false"},
       {make_agreements_yaml("{partner: bare, receive: [{transport: as2}]}"),
        "no certificate for signatures"},
       {make_agreements_yaml("{partner: bare, receive: [{transport: https}]}"), "prove itself"},
       {make_agreements_yaml("{partner: globex, receive: [{transport: as2}, {transport: as2}]}"),
        "already receives"},
       {make_agreements_yaml("{partner: globex, send: {transport: pigeon, loft: 3}}"),
        "use one of as2, https"},
       {make_agreements_yaml("{partner: globex, send: {transport: https, url: 'http://a'}}"), "tls: off"},
       {make_agreements_yaml("{partner: globex, send: {transport: https, url: 'https://a', sign: sha256}}"),
        "bare document"},
       {make_agreements_yaml("{partner: globex, send: {transport: as2, url: 'https://u:hunter2@a'}}"),
        "credentials"},
       {make_agreements_yaml("{partner: globex, send: {transport: as2, url: 'https://a:70000'}}"), "port"},
       {make_agreements_yaml("{partner: globex, send: {transport: as2, url: 'a.example/as2'}}"),
        "not a valid URL"},
       {make_agreements_yaml("{partner: globex, operations: {Quote: {}}}"), "category/version/name"},
       {make_agreements_yaml("{partner: globex, operations: {a/b/c: {type: async}}}"),
        "both `send` and `receive`"},
       {make_send_yaml("sign: MD5"), "\"MD5\" is broken"},
       {make_send_yaml("encrypt: rc2-cbc"), "is broken"},
       {make_send_yaml("encrypt: des"), "is broken"},
       {make_send_yaml("timeout: 30"), "not a duration"},
       {make_send_yaml("connections: 0"), "from 1 to"},
       {make_send_yaml("retry: {first: 2s, max: 1s}"), "longer than `max`"},
       {make_send_yaml("headers: {X-A: \"hunter2\\r\\nX-B: b\"}"), "line break"},
       {make_send_yaml("headers: {\"X-A\\nX-B\": hunter2}"), "not a header's name"},
       {make_send_yaml("headers: {Content-Length: 1}"), "writes this header itself"},
       {make_send_yaml("proxy: 'ftp://u:hunter2@a'"), "scheme"},
       {make_send_yaml("user: u, password: hunter2, bearer_token: hunter3"), "only one authorization"}});
}

TEST(Diagnostics, GatewayRejectsFileAndEnvironmentReferences) {
  const ConfigDirectory config_directory;
  const auto yaml_with_path =
      "partners: {a: {certificates: [{certificate: " + (config_directory.path / "acme.crt").string() + "}]}}";
  EXPECT_TRUE(config_directory.bundle(yaml_with_path));
  EXPECT_TRUE(format_diagnostics(parse_on_gateway(yaml_with_path)).contains("reads no files"));
  const auto* yaml_with_variable = "listeners: {a: {subject: a, description: '${PATH}'}}";
  EXPECT_TRUE(get_value_or_throw(config_directory.bundle(yaml_with_variable)).contains("/bin"));
  EXPECT_TRUE(format_diagnostics(parse_on_gateway(yaml_with_variable)).contains("does not read variables"));
}

TEST(Diagnostics, RejectUnknownSecretReferenceAndPrivateKeyInHeader) {
  const ConfigDirectory config_directory;
  const auto yaml_with_secret_header =
      get_value_or_throw(config_directory.bundle(make_send_yaml("headers: {X-A: 'secret:0123abcd'}")));
  EXPECT_TRUE(format_diagnostics(parse_on_gateway(yaml_with_secret_header)).contains("does not hold"));
  const auto key =
      bundle_and_parse(config_directory, parties_yaml).trading.hosts.at("acme").keys.at(0).key_pair.key;
  EXPECT_TRUE(format_diagnostics(parse_on_gateway(yaml_with_secret_header, {{"secret:0123abcd", key}}))
                  .contains("line break"));
}

TEST(Diagnostics, RejectAliasExpansionAndDeepNesting) {
  std::string aliases = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 60; ++i) {
    const auto previous_alias = "*a" + std::to_string(i - 1);
    aliases.append("a" + std::to_string(i))
        .append(": &a" + std::to_string(i))
        .append(" [" + previous_alias)
        .append(", " + previous_alias + "]\n");
  }
  expect_diagnostics({{aliases, "aliases written out"},
                      {"a: " + std::string(1000, '['), "nested"},
                      {std::string(limits::mib, '['), "nested"},
                      {"{\"a\": " + std::string(limits::mib, '['), "nested"}});
}

TEST(Diagnostics, AreLimitedInCount) {
  std::string yaml;
  for (std::size_t i = 0; i < 2 * limits::max_config_diagnostics; ++i)
    yaml += "key" + std::to_string(i) + ": 1\n";
  EXPECT_EQ(parse_on_gateway(yaml).error().size(), limits::max_config_diagnostics + 1);
}

TEST(Diagnostics, MutatedYamlIsValidOrHasPrintableDiagnostic) {
  const ConfigDirectory config_directory;
  const auto valid_yaml = make_send_yaml("retry: {first: 1s}");
  EXPECT_TRUE(rc::check([&] {
    auto yaml = valid_yaml;
    for (int mutation_count = *rc::gen::inRange(1, 4); mutation_count > 0; --mutation_count) {
      yaml.at(*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, yaml.size()))) =
          *rc::gen::elementOf(std::string("{}[]:,&*!|>'\"#?-\n\t \xFF") + '\0');
    }
    const auto bundled = config_directory.bundle(yaml);
    if (bundled) RC_ASSERT(format_diagnostics(parse_on_gateway(*bundled)).empty());
    if (!bundled) RC_ASSERT(!bundled.error().empty() && is_printable(bundled.error().front().format()));
  }));
}

}  // namespace
}  // namespace waybill::config

#include "gateway/config/scaffold.hpp"
#include "gateway/config/settings_file.hpp"
#include "gateway/model/bridge_settings.hpp"
#include "tests/unit/config/support.hpp"

namespace waybill::config {
namespace {

Validated<NodeSettings> load_test_settings(const ConfigDirectory& config_directory,
                                           const std::string& public_keys, const std::string& private_keys,
                                           const std::string& extra_yaml = "") {
  return load_settings(config_directory.write("waybill.yaml", "installation: BC-ACME\npublic: {" +
                                                                  public_keys + "}\nprivate: {" +
                                                                  private_keys + "}\n" + extra_yaml));
}

TEST(Settings, AppliesDefaults) {
  const ConfigDirectory config_directory;
  const auto settings =
      get_value_or_throw(load_test_settings(config_directory, "tls: OFF", "admin_token: t"));
  EXPECT_EQ(settings.prefix, "AX.BC");
  EXPECT_EQ(settings.key_file, config_directory.path / "data/master.key");
  EXPECT_EQ(settings.database_url, "");
  EXPECT_EQ(settings.private_port.address, "127.0.0.1");
  EXPECT_FALSE(settings.public_port.tls);
}

TEST(Settings, ParsesExplicitValues) {
  const ConfigDirectory config_directory;
  const auto settings = get_value_or_throw(load_test_settings(
      config_directory,
      "listen: '[::]:443', tls: {certificate: acme.crt, key: acme.key}, url: 'https://b2b.example/'",
      "listen: '0.0.0.0:0', tls: off, admin_token: t",
      "database: postgresql://db/a\ndata_dir: /var/a\nmessaging: {high_watermark: 100, time_limit: 1h, "
      "redelivery: {max: 50ms}}"));
  EXPECT_EQ(settings.public_port.address, "::");
  EXPECT_EQ(settings.public_port.port, 443);
  EXPECT_EQ(settings.public_port.tls->key, config_directory.path / "acme.key");
  EXPECT_EQ(settings.public_url, "https://b2b.example");
  EXPECT_EQ(settings.database_url, "postgresql://db/a");
  EXPECT_EQ(settings.data_dir, "/var/a");
  EXPECT_EQ(settings.messaging.low_watermark, 75);
  EXPECT_EQ(settings.messaging.time_limit, std::chrono::hours(1));
  EXPECT_EQ(settings.messaging.initial_redelivery_delay, Duration(50));
}

TEST(Settings, PreservesFailoverUrlOrder) {
  const ConfigDirectory config_directory;
  const auto settings = get_value_or_throw(
      load_test_settings(config_directory, "tls: off", "admin_token: t",
                         "bridges: [{kind: nats, failover: ['tls://z', 'tls://a'], url: 'tls://m'}]"));
  EXPECT_EQ(settings.bridges.at(0)->urls, (std::vector<std::string>{"tls://m", "tls://z", "tls://a"}));
}

TEST(Settings, RejectsUnsafeOrInvalidValues) {
  const ConfigDirectory config_directory;
  const std::vector<std::array<std::string, 4>> cases{
      {"listen: 'a:1'", "admin_token: t", "", "public: `tls` is missing"},
      {"tls: on", "admin_token: t", "", "say `tls: off`"},
      {"tls: {certificate: acme.crt, key: globex.key}", "admin_token: t", "", "does not match"},
      {"tls: off, listen: 'a:65536'", "admin_token: t", "", "not an address"},
      {"tls: off, listen: '127.0.0.1:8080'", "admin_token: t", "", "same address"},
      {"tls: off", "admin_token: ' '", "", "is empty"},
      {"tls: off", "", "", "`admin_token` is missing"},
      {"tls: off", "admin_token: t, listen: '0.0.0.0:1'", "", "off loopback"},
      {"tls: off", "admin_token: t", "database: mysql://u:hunter2@a", "does not name a PostgreSQL"},
      {"tls: off", "admin_token: t", "payloads: 's3://bucket'", "a URL is no directory"},
      {"tls: off", "admin_token: t", "payloads: {url: 'https://a', secret_key: hunter2}",
       "`access_key` is missing"},
      {"tls: off", "admin_token: t", "prefix: A.*", "not a valid prefix"},
      {"tls: off", "admin_token: t", "messaging: {high_watermark: 5, low_watermark: 6}", "from 0 to 5"}};
  for (const auto& [public_keys, private_keys, extra_yaml, expected] : cases) {
    const auto diagnostic_text =
        format_diagnostics(load_test_settings(config_directory, public_keys, private_keys, extra_yaml));
    EXPECT_TRUE(diagnostic_text.contains(expected) && !diagnostic_text.contains("hunter")) << expected << '\n'
                                                                                           << diagnostic_text;
  }
  EXPECT_TRUE(
      format_diagnostics(load_settings(config_directory.path / "gone.yaml")).contains("No such file"));
  EXPECT_TRUE(format_diagnostics(load_settings(config_directory.path)).contains("Is a directory"));
}

TEST(ScaffoldOptions, WritesValidConfigWithOwnerOnlyPermissions) {
  const ConfigDirectory config_directory;
  const auto output_directory = config_directory.path / "new";
  ASSERT_TRUE(create_scaffold(
      output_directory, {.installation = "no", .host = "null", .as2_id = "A: \"${B}\"", .public_port = 0}));
  const auto settings = get_value_or_throw(load_settings(output_directory / "waybill.yaml"));
  EXPECT_EQ(settings.installation, "no");
  EXPECT_EQ(settings.admin_token.size(), 64);
  const auto trading =
      get_value_or_throw(
          parse_on_gateway(get_value_or_throw(bundle_trading(output_directory / "trading.yaml", {}))))
          .trading;
  EXPECT_EQ(trading.hosts.at("null").as2_id, "A: \"${B}\"");
  for (const auto* name : {"waybill.yaml", "trading.yaml", "null.key", "tls.key"}) {
    EXPECT_EQ(std::filesystem::status(output_directory / name).permissions(), std::filesystem::perms{0600})
        << name;
  }
}

TEST(ScaffoldOptions, NeverOverwritesOrLeavesPartialOutput) {
  const ConfigDirectory config_directory;
  const auto scaffold_result = create_scaffold(config_directory.path, {});
  EXPECT_TRUE(scaffold_result.error().message.contains("acme.key\" exists"));
  EXPECT_FALSE(std::filesystem::exists(config_directory.path / "waybill.yaml"));
  EXPECT_TRUE(config_directory.bundle(parties_yaml));
  EXPECT_FALSE(create_scaffold(config_directory.path / "new", {.host = "../escape"}));
}

}  // namespace
}  // namespace waybill::config

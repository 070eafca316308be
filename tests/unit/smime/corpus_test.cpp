#include <filesystem>
#include <fstream>
#include <sstream>

#include "protocols/as2/mdn.hpp"
#include "tests/unit/smime/fixture.hpp"

namespace waybill::packaging {
namespace {

// Messages and MDNs that other AS2 products generated.
class Corpus : public testing::Test {
 protected:
  void SetUp() override {
    // NOLINTBEGIN(concurrency-mt-unsafe): nothing changes the environment.
    const char* configured_path = std::getenv("WAYBILL_CORPUS");
    const bool in_ci = std::getenv("CI") != nullptr;
    // NOLINTEND(concurrency-mt-unsafe)
    corpus_directory_ = std::filesystem::path(configured_path ? configured_path : "../shared/corpus") / "as2";
    if (exists(corpus_directory_)) return;
    ASSERT_FALSE(in_ci) << "there is no corpus at " << corpus_directory_;
    GTEST_SKIP() << "there is no corpus at " << corpus_directory_ << "; set WAYBILL_CORPUS";
  }

  std::string read_corpus_file(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(corpus_directory_ / name, std::ios::binary).rdbuf();
    return bytes.str();
  }

  std::vector<Fields> read_manifest_rows(std::string_view kind) const {
    const auto manifest = read_corpus_file("manifest.tsv");
    const auto lines = split(manifest, '\n');
    const auto names = split(lines.front(), '\t');
    std::vector<Fields> rows;
    for (const auto line : lines) {
      Fields row;
      for (const auto value : split(line, '\t'))
        row.add(std::string(names.at(row.size())), std::string(value));
      if (row.get("kind") == kind) rows.push_back(row);
    }
    EXPECT_FALSE(rows.empty());
    return rows;
  }

  smime::UnpackingKeys load_keys(const Fields& row) const {
    smime::UnpackingKeys keys{{get_acme_identity()}, {}, row.get("vendor")};
    const auto signer = row.get("signer");
    if (!signer.empty())
      keys.trusted_certificates.push_back(
          {cms::Certificate::from_pem(read_corpus_file(signer)).value(), test_time});
    return keys;
  }

 private:
  std::filesystem::path corpus_directory_;
};

TEST_F(Corpus, EveryMessageYieldsItsPayloadAndMic) {
  for (const auto& row : read_manifest_rows("message")) {
    SCOPED_TRACE(row.get("file"));
    const auto entity = read_corpus_file(row.get("file"));
    for (const auto& received :
         {receive_message(MimeMessage::parse(entity), {true, false}, load_keys(row), 1),
          receive_message(make_encrypted_message(entity), {}, load_keys(row))}) {
      ASSERT_TRUE(is_success(received));
      EXPECT_EQ(to_hex(compute_test_mic(get_payload(received)).bytes), row.get("payload_sha256"));
      EXPECT_EQ(received->document.file_name, row.get("filename"));
      EXPECT_EQ(received->mic.to_header_value(), row.get("mic"));
      EXPECT_FALSE(as2::is_mdn(*received));
    }
  }
}

TEST_F(Corpus, EveryMdnMatchesManifest) {
  for (const auto& row : read_manifest_rows("mdn")) {
    SCOPED_TRACE(row.get("file"));
    const auto message = MimeMessage::parse(read_corpus_file(row.get("file")));
    EXPECT_TRUE(is_success(as2::parse_as2_headers(message.headers)));
    auto received = receive_message(message, no_requirements, load_keys(row));
    if (row.get("signature") == "bad") {
      EXPECT_TRUE(is_failure(received, Code::signature));
      received = receive_message(MimeMessage::parse(message.body.substr(message.body.find('\n') + 1)));
    }
    ASSERT_TRUE(is_success(received));
    EXPECT_EQ(received->verified_signature.has_value(), row.get("signature") == "good");
    EXPECT_TRUE(as2::is_mdn(*received));
    const auto mdn = as2::parse_mdn(*received).value();
    EXPECT_EQ(mdn.disposition, row.get("mdn_disposition"));
    EXPECT_EQ(mdn.is_delivered, row.get("mdn_disposition").ends_with("processed"));
    EXPECT_EQ(mdn.original_message_id, row.get("mdn_original_message_id"));
    EXPECT_EQ(mdn.mic, smime::Mic::parse(row.get("mdn_mic")));
    EXPECT_EQ(mdn.mic.has_value(), !row.get("mdn_mic").empty());
  }
}

}  // namespace
}  // namespace waybill::packaging

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <fstream>

#include "tests/unit/http/fixture.hpp"
#include "tests/unit/support/temp_directory.hpp"

namespace waybill::http {
namespace {

struct TestCertificate {
  std::shared_ptr<EVP_PKEY> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  std::shared_ptr<X509> certificate{X509_new(), X509_free};
  KeyPair pem;
};

std::string write_pem_string(const std::function<int(BIO*)>& write) {
  const std::shared_ptr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free);
  write(memory.get());
  char* text = nullptr;
  const auto size = BIO_get_mem_data(memory.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

TestCertificate issue_certificate(const std::string& name, const TestCertificate* issuer = nullptr,
                                  long valid_for_seconds = 3600) {
  TestCertificate issued;
  auto* certificate = issued.certificate.get();
  const auto& signer = issuer ? *issuer : issued;
  X509_set_version(certificate, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate), valid_for_seconds);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));
  X509_set_pubkey(certificate, issued.key.get());
  auto* ca_extension = X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "CA:TRUE");
  if (name.ends_with("CA")) X509_add_ext(certificate, ca_extension, -1);
  X509_EXTENSION_free(ca_extension);
  X509_sign(certificate, signer.key.get(), EVP_sha256());
  issued.pem.certificate = write_pem_string([&](BIO* out) { return PEM_write_bio_X509(out, certificate); });
  issued.pem.key = write_pem_string([&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, issued.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  return issued;
}

class Tls : public ServerTest {
 public:
  Tls() {
    options.listen_settings.tls = {temp_directory.path / "tls.crt", temp_directory.path / "tls.key"};
    install_key_pair(initial_certificate.pem);
    client_request.endpoint.trusted_certificates = initial_certificate.pem.certificate;
    client_request.body = Stream::of("hello");
  }

  void install_key_pair(const KeyPair& pair) {
    replace_file(options.listen_settings.tls->certificate, pair.certificate);
    replace_file(options.listen_settings.tls->key, pair.key);
  }

  void replace_file(const std::filesystem::path& file, const std::string& text) {
    std::ofstream(temp_directory.path / "new") << text;
    std::filesystem::rename(temp_directory.path / "new", file);
  }

  std::string fetch_with_new_client() {
    client = curl::make_http_client();
    return fetch_body();
  }

  testing::TempDirectory temp_directory;
  TestCertificate initial_certificate = issue_certificate("127.0.0.1");
};

TEST_F(Tls, TransfersBodiesOfEverySizeConcurrently) {
  serve();
  std::vector<std::jthread> threads;
  for (const std::size_t size : {0, 4096, 61'441, 262'145, 9'000'000}) {
    threads.emplace_back([&, size] {
      auto thread_request = client_request;
      thread_request.body = Stream::of(make_test_body(size));
      for (int iteration = 0; iteration < 3; ++iteration) {
        StringSink body;
        EXPECT_TRUE(client->send_request(thread_request, body) && body.text == make_test_body(size)) << size;
      }
    });
  }
}

TEST_F(Tls, VerifiesCertificateAfterEarlierTrustedRequest) {
  serve();
  EXPECT_EQ(fetch_body(), "hello");
  for (const auto& trust : {std::string(), issue_certificate("127.0.0.1").pem.certificate}) {
    client_request.endpoint.trusted_certificates = trust;
    EXPECT_CONTAINS(fetch_body(), "connecting to 127.0.0.1:" + std::to_string(server->get_port()) +
                                      ": TLS: certificate not trusted; set trust:");
  }
}

TEST_F(Tls, RejectsHostnameMismatchAndExpiredCertificate) {
  serve();
  for (const auto& [invalid_certificate, expected_error] :
       {std::pair(issue_certificate("elsewhere"), "'elsewhere' does not match"),
        std::pair(issue_certificate("127.0.0.1", nullptr, -60), "certificate has expired")}) {
    install_key_pair(invalid_certificate.pem);
    client_request.endpoint.trusted_certificates = invalid_certificate.pem.certificate;
    EXPECT_CONTAINS(fetch_body(), expected_error);
  }
}

TEST_F(Tls, AcceptsAnyChainCertificateAsTrustAnchor) {
  const auto root = issue_certificate("Root CA");
  const auto intermediate = issue_certificate("Middle CA", &root);
  const auto leaf = issue_certificate("127.0.0.1", &intermediate);
  install_key_pair({leaf.pem.certificate + intermediate.pem.certificate, leaf.pem.key});
  serve();
  for (const auto* anchor : {&root, &intermediate, &leaf}) {
    client_request.endpoint.trusted_certificates = anchor->pem.certificate;
    EXPECT_EQ(fetch_body(), "hello");
  }
}

TEST_F(Tls, ReloadsFilesAndKeepsLastValidKeyPair) {
  serve();
  const auto second = issue_certificate("127.0.0.1");
  for (const auto& invalid_pair :
       {KeyPair{second.pem.certificate.substr(0, 200), initial_certificate.pem.key},
        KeyPair{second.pem.certificate, initial_certificate.pem.key}, KeyPair{}}) {
    install_key_pair(invalid_pair);
    EXPECT_EQ(fetch_with_new_client(), "hello");
  }
  install_key_pair(second.pem);
  EXPECT_CONTAINS(fetch_with_new_client(), "not trusted");
  client_request.endpoint.trusted_certificates = second.pem.certificate;
  EXPECT_EQ(fetch_with_new_client(), "hello");
}

TEST_F(Tls, ErrorNamesInvalidFile) {
  install_key_pair({initial_certificate.pem.certificate, issue_certificate("other").pem.key});
  EXPECT_CONTAINS(Server::bind(options).error().message, "tls.key: key values mismatch");
  std::filesystem::remove(options.listen_settings.tls->certificate);
  EXPECT_CONTAINS(Server::bind(options).error().message, "tls.crt: No such file");
}

TEST_F(Tls, PassesClientCertificateToHandlerUnverified) {
  options.request_client_certificates = true;
  serve([](const HttpRequest& request, ResponseWriterRef writer) {
    const auto* der = reinterpret_cast<const unsigned char*>(request.client_certificate.data());
    const auto pem = [&](BIO* out) {
      return PEM_write_bio(out, "CERTIFICATE", "", der, std::ssize(request.client_certificate));
    };
    writer->respond(
        {200, {}, Stream::of(request.client_certificate.empty() ? "none" : write_pem_string(pem))});
  });
  for (const auto& untrusted : {issue_certificate("one"), issue_certificate("expired", nullptr, -60)}) {
    client_request.endpoint.client_certificate = untrusted.pem;
    EXPECT_EQ(fetch_body(), untrusted.pem.certificate);
  }
  client_request.endpoint.client_certificate.reset();
  EXPECT_EQ(fetch_body(), "none");
}

TEST_F(Tls, ResumesSessions) {
  options.request_client_certificates = true;
  serve();
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
    SSL_CTX_set_max_proto_version(context.get(), version);
    std::shared_ptr<SSL_SESSION> session;
    for (const int resumed : {0, 1}) {
      const auto connection = send("");
      const std::shared_ptr<SSL> tls(SSL_new(context.get()), SSL_free);
      SSL_set_fd(tls.get(), connection->socket());
      SSL_set_session(tls.get(), session.get());
      ASSERT_EQ(SSL_connect(tls.get()), 1);
      SSL_write(tls.get(), simple_get.data(), simple_get.size());
      char first_byte = 0;
      EXPECT_EQ(SSL_read(tls.get(), &first_byte, 1), 1);
      EXPECT_EQ(SSL_session_reused(tls.get()), resumed);
      session.reset(SSL_get1_session(tls.get()), SSL_SESSION_free);
      SSL_shutdown(tls.get());
    }
  }
}

TEST_F(Tls, PlainHttpRequestGetsHttpsHint) {
  serve();
  client_request.endpoint.url.erase(4, 1);
  EXPECT_CONTAINS(fetch_body(), "use https://");
}

}  // namespace
}  // namespace waybill::http

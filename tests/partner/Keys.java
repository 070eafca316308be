import java.io.FileInputStream;
import java.io.FileReader;
import java.io.InputStream;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.bouncycastle.asn1.pkcs.PrivateKeyInfo;
import org.bouncycastle.openssl.PEMParser;
import org.bouncycastle.openssl.jcajce.JcaPEMKeyConverter;

/** Reads PEM files. The key of NAME.crt is NAME.key. */
final class Keys {
  private Keys() {}

  static X509Certificate certificate(String path) throws Exception {
    try (InputStream file = new FileInputStream(path)) {
      return (X509Certificate) CertificateFactory.getInstance("X.509").generateCertificate(file);
    }
  }

  static PrivateKey keyOf(String certificatePath) throws Exception {
    try (PEMParser pem = new PEMParser(new FileReader(certificatePath.replaceAll("crt$", "key")))) {
      return new JcaPEMKeyConverter().setProvider("BC").getPrivateKey((PrivateKeyInfo) pem.readObject());
    }
  }

  /** Serves with this certificate, and trusts no other. */
  static SSLContext tls(String path) throws Exception {
    KeyStore store = KeyStore.getInstance("JKS");
    store.load(null, null);
    PrivateKey key = new JcaPEMKeyConverter().getPrivateKey(
        PrivateKeyInfo.getInstance(keyOf(path).getEncoded()));
    store.setKeyEntry("tls", key, new char[0], new X509Certificate[] {certificate(path)});
    KeyManagerFactory ours = KeyManagerFactory.getInstance("PKIX");
    ours.init(store, new char[0]);
    TrustManagerFactory trusted = TrustManagerFactory.getInstance("PKIX");
    trusted.init(store);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(ours.getKeyManagers(), trusted.getTrustManagers(), null);
    return context;
  }
}

import java.security.cert.X509Certificate;
import java.security.spec.MGF1ParameterSpec;
import java.util.List;
import java.util.Map;
import javax.crypto.spec.OAEPParameterSpec;
import javax.crypto.spec.PSource;
import org.bouncycastle.asn1.ASN1InputStream;
import org.bouncycastle.asn1.ASN1ObjectIdentifier;
import org.bouncycastle.asn1.DERNull;
import org.bouncycastle.asn1.cms.AuthEnvelopedData;
import org.bouncycastle.asn1.cms.CMSObjectIdentifiers;
import org.bouncycastle.asn1.cms.ContentInfo;
import org.bouncycastle.asn1.pkcs.PKCSObjectIdentifiers;
import org.bouncycastle.asn1.x509.AlgorithmIdentifier;
import org.bouncycastle.cert.jcajce.JcaCertStore;
import org.bouncycastle.cms.CMSAlgorithm;
import org.bouncycastle.cms.CMSAuthEnvelopedData;
import org.bouncycastle.cms.CMSAuthEnvelopedDataGenerator;
import org.bouncycastle.cms.CMSCompressedData;
import org.bouncycastle.cms.CMSCompressedDataGenerator;
import org.bouncycastle.cms.CMSEnvelopedData;
import org.bouncycastle.cms.CMSEnvelopedDataGenerator;
import org.bouncycastle.cms.CMSEnvelopedGenerator;
import org.bouncycastle.cms.CMSProcessableByteArray;
import org.bouncycastle.cms.CMSSignedDataGenerator;
import org.bouncycastle.cms.RecipientInfoGenerator;
import org.bouncycastle.cms.RecipientInformation;
import org.bouncycastle.cms.RecipientInformationStore;
import org.bouncycastle.cms.SignerInfoGenerator;
import org.bouncycastle.cms.jcajce.JcaSignerInfoGeneratorBuilder;
import org.bouncycastle.cms.jcajce.JceCMSContentEncryptorBuilder;
import org.bouncycastle.cms.jcajce.JceKeyTransAuthEnvelopedRecipient;
import org.bouncycastle.cms.jcajce.JceKeyTransEnvelopedRecipient;
import org.bouncycastle.cms.jcajce.JceKeyTransRecipientId;
import org.bouncycastle.cms.jcajce.JceKeyTransRecipientInfoGenerator;
import org.bouncycastle.cms.jcajce.ZlibCompressor;
import org.bouncycastle.cms.jcajce.ZlibExpanderProvider;
import org.bouncycastle.operator.OutputAEADEncryptor;
import org.bouncycastle.operator.OutputEncryptor;
import org.bouncycastle.operator.jcajce.JcaAlgorithmParametersConverter;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;
import org.bouncycastle.operator.jcajce.JcaDigestCalculatorProviderBuilder;

/** CMS on bare bytes. */
final class Cms {
  private static final Map<String, ASN1ObjectIdentifier> CIPHERS = Map.of(
      "aes128-cbc", CMSAlgorithm.AES128_CBC, "aes192-cbc", CMSAlgorithm.AES192_CBC,
      "aes256-cbc", CMSAlgorithm.AES256_CBC, "aes128-gcm", CMSAlgorithm.AES128_GCM,
      "aes192-gcm", CMSAlgorithm.AES192_GCM, "aes256-gcm", CMSAlgorithm.AES256_GCM,
      "3des", CMSAlgorithm.DES_EDE3_CBC, "des", CMSAlgorithm.DES_CBC, "rc2", CMSAlgorithm.RC2_CBC);
  private static final AlgorithmIdentifier PLAIN_RSA =
      new AlgorithmIdentifier(PKCSObjectIdentifiers.rsaEncryption, DERNull.INSTANCE);

  private Cms() {}

  static SignerInfoGenerator signer(String digest, Options options) throws Exception {
    String path = options.get("local_identity");
    X509Certificate certificate = Keys.certificate(path);
    String scheme = options.is("signature_padding", "pss") ? "RSAandMGF1" : "RSA";
    if (certificate.getPublicKey().getAlgorithm().equals("EC")) {
      scheme = "ECDSA";
    }
    var digests = new JcaDigestCalculatorProviderBuilder().build();
    // Products name the same signature either plain RSA or digest-with-RSA.
    var builder = options.is("signature_name", "plain-rsa")
        ? new JcaSignerInfoGeneratorBuilder(digests, unused -> PLAIN_RSA)
        : new JcaSignerInfoGeneratorBuilder(digests, withDigest -> withDigest);
    var signer = new JcaContentSignerBuilder(digest + "with" + scheme).setProvider("BC");
    return builder.setDirectSignature(options.is("attributes", "False"))
        .build(signer.build(Keys.keyOf(path)), certificate);
  }

  static JcaCertStore embeddedCertificates(Options options) throws Exception {
    return new JcaCertStore(
        options.is("certificates", "False") ? List.of() : List.of(Keys.certificate(options.get("local_identity"))));
  }

  static byte[] sign(byte[] content, Options options) throws Exception {
    CMSSignedDataGenerator generator = new CMSSignedDataGenerator();
    generator.addSignerInfoGenerator(signer(options.get("sign"), options));
    generator.addCertificates(embeddedCertificates(options));
    return generator.generate(new CMSProcessableByteArray(content)).getEncoded();
  }

  static boolean isAuthenticated(Options options) {
    return options.get("encrypt").endsWith("gcm");
  }

  static byte[] encrypt(byte[] content, Options options) throws Exception {
    OutputEncryptor cipher =
        new JceCMSContentEncryptorBuilder(CIPHERS.get(options.get("encrypt"))).setProvider("BC").build();
    var plain = new CMSProcessableByteArray(content);
    if (isAuthenticated(options)) {
      var generator = addRecipients(new CMSAuthEnvelopedDataGenerator(), options);
      return generator.generate(plain, (OutputAEADEncryptor) cipher).toASN1Structure().getEncoded();
    }
    return addRecipients(new CMSEnvelopedDataGenerator(), options).generate(plain, cipher).getEncoded();
  }

  private static <T extends CMSEnvelopedGenerator> T addRecipients(T generator, Options options)
      throws Exception {
    for (String path : options.all("peer_identity")) {
      String transport = options.get("key_transport", "pkcs1");
      generator.addRecipientInfoGenerator(recipient(Keys.certificate(path), transport));
    }
    return generator;
  }

  private static RecipientInfoGenerator recipient(X509Certificate certificate, String transport)
      throws Exception {
    if (!transport.startsWith("oaep")) {
      return new JceKeyTransRecipientInfoGenerator(certificate).setProvider("BC");
    }
    String digest = transport.equals("oaep-sha1") ? "SHA-1" : "SHA-256";
    var spec =
        new OAEPParameterSpec(digest, "MGF1", new MGF1ParameterSpec(digest), PSource.PSpecified.DEFAULT);
    var oaep = new JcaAlgorithmParametersConverter()
        .getAlgorithmIdentifier(PKCSObjectIdentifiers.id_RSAES_OAEP, spec);
    return new JceKeyTransRecipientInfoGenerator(certificate, oaep).setProvider("BC");
  }

  /** Notes in `facts` how it was encrypted, and to whom. */
  static byte[] decrypt(byte[] envelope, Options options, Options facts) throws Exception {
    ContentInfo info = ContentInfo.getInstance(new ASN1InputStream(envelope).readObject());
    boolean authenticated = info.getContentType().equals(CMSObjectIdentifiers.authEnvelopedData);
    RecipientInformationStore recipients;
    ASN1ObjectIdentifier cipher;
    if (authenticated) {
      recipients = new CMSAuthEnvelopedData(info).getRecipientInfos();
      cipher = AuthEnvelopedData.getInstance(info.getContent())
          .getAuthEncryptedContentInfo().getContentEncryptionAlgorithm().getAlgorithm();
    } else {
      CMSEnvelopedData data = new CMSEnvelopedData(info);
      recipients = data.getRecipientInfos();
      cipher = data.getContentEncryptionAlgorithm().getAlgorithm();
    }
    CIPHERS.forEach((name, known) -> facts.add("encrypt", known.equals(cipher) ? name : null));
    for (String path : options.all("local_identity")) {
      X509Certificate certificate = Keys.certificate(path);
      RecipientInformation ours = recipients.get(new JceKeyTransRecipientId(certificate));
      if (ours != null) {
        boolean oaep = ours.getKeyEncryptionAlgOID().equals(PKCSObjectIdentifiers.id_RSAES_OAEP.getId());
        facts.add("key_transport", oaep ? "oaep" : "pkcs1").add("recipient", certificate.getSerialNumber());
        var key = authenticated ? new JceKeyTransAuthEnvelopedRecipient(Keys.keyOf(path))
            : new JceKeyTransEnvelopedRecipient(Keys.keyOf(path));
        return ours.getContent(key.setProvider("BC"));
      }
    }
    throw new SecurityException("not encrypted to us");
  }

  static byte[] compress(byte[] content) throws Exception {
    var plain = new CMSProcessableByteArray(content);
    return new CMSCompressedDataGenerator().generate(plain, new ZlibCompressor()).getEncoded();
  }

  static byte[] expand(byte[] compressed) throws Exception {
    return new CMSCompressedData(compressed).getContent(new ZlibExpanderProvider());
  }
}

import java.security.MessageDigest;
import java.security.cert.X509Certificate;
import java.util.HexFormat;
import java.util.Locale;
import javax.mail.internet.MimeBodyPart;
import javax.mail.internet.MimeMultipart;
import org.bouncycastle.asn1.ASN1ObjectIdentifier;
import org.bouncycastle.asn1.pkcs.PKCSObjectIdentifiers;
import org.bouncycastle.cms.SignerInformation;
import org.bouncycastle.cms.jcajce.JcaSignerId;
import org.bouncycastle.cms.jcajce.JcaSimpleSignerInfoVerifierBuilder;
import org.bouncycastle.mail.smime.SMIMESigned;
import org.bouncycastle.operator.DefaultAlgorithmNameFinder;

/** A message or a receipt, unwrapped. `facts` tell what its layers were, outermost first. */
record Incoming(MimeBodyPart innermost, Mic mic, Options facts) {
  static Incoming unpack(MimeBodyPart http, Options options) throws Exception {
    Options facts = new Options().add("message_id", http.getHeader("Message-ID", null));
    MimeBodyPart part = http;
    byte[] covered = null;
    while (part.isMimeType("multipart/signed") || part.isMimeType("application/pkcs7-mime")) {
      if (part.isMimeType("multipart/signed")) {
        facts.add("layers", "signed");
        part = verified(Entity.parts(part), options, facts);
        covered = Entity.bytes(part);
      } else if ("compressed-data".equals(Entity.parameter(part, "smime-type"))) {
        facts.add("layers", "compressed");
        part = Entity.parse(Cms.expand(Entity.decodedBody(part)));
      } else {
        facts.add("layers", "encrypted");
        part = Entity.parse(Cms.decrypt(Entity.decodedBody(part), options, facts));
      }
    }
    if (covered == null) {
      covered = part == http ? Entity.decodedBody(http) : Entity.bytes(part);
    }
    return new Incoming(part, new Mic(covered), facts);
  }

  /** The facts, with the MIC and each attachment's name, type and SHA-256. */
  Options describe(String digest) throws Exception {
    facts.add("mic", mic.text(digest));
    facts.add("transaction", innermost.getHeader("Waybill-Transaction", null));
    if (!innermost.isMimeType("multipart/related")) {
      return describe(innermost);
    }
    MimeMultipart attachments = Entity.parts(innermost);
    for (int i = 0; i < attachments.getCount(); i++) {
      describe((MimeBodyPart) attachments.getBodyPart(i));
    }
    return facts;
  }

  private Options describe(MimeBodyPart document) throws Exception {
    byte[] digest = MessageDigest.getInstance("SHA-256").digest(Entity.decodedBody(document));
    return facts.add("sha256", HexFormat.of().formatHex(digest)).add("file_name", document.getFileName())
        .add("content_type", document.getContentType());
  }

  private static MimeBodyPart verified(MimeMultipart parts, Options options, Options facts) throws Exception {
    SMIMESigned signed = new SMIMESigned(parts, "binary");
    for (String path : options.all("peer_identity")) {
      X509Certificate certificate = Keys.certificate(path);
      SignerInformation signer = signed.getSignerInfos().get(new JcaSignerId(certificate));
      if (signer == null) {
        continue;
      }
      if (!signer.verify(new JcaSimpleSignerInfoVerifierBuilder().setProvider("BC").build(certificate))) {
        throw new SecurityException("the signature does not verify");
      }
      String digest = new DefaultAlgorithmNameFinder()
          .getAlgorithmName(new ASN1ObjectIdentifier(signer.getDigestAlgOID()));
      boolean pss = signer.getEncryptionAlgOID().equals(PKCSObjectIdentifiers.id_RSASSA_PSS.getId());
      facts.add("sign", digest.toLowerCase(Locale.ROOT)).add("signer", certificate.getSerialNumber());
      facts.add("scheme", pss ? "PSS" : certificate.getPublicKey().getAlgorithm());
      if (signer.getSignedAttributes() != null) {
        facts.add("signed_attributes", signer.getSignedAttributes().size());
      }
      return (MimeBodyPart) parts.getBodyPart(0);
    }
    throw new SecurityException("signed by a stranger");
  }
}

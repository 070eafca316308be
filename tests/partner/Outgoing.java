import java.nio.file.Files;
import java.nio.file.Path;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.UUID;
import javax.mail.internet.MimeBodyPart;
import javax.mail.internet.MimeMultipart;
import org.bouncycastle.mail.smime.SMIMESignedGenerator;

/** An AS2 message, packed as the options say. */
record Outgoing(MimeBodyPart http, Mic mic) {
  static Outgoing pack(Options options) throws Exception {
    MimeBodyPart document = document(options);
    MimeBodyPart part = options.is("compress", "before-signing") ? compressed(document) : document;
    byte[] covered = null;
    if (!options.is("sign", "none")) {
      covered = Entity.bytes(part);
      part = signed(part, options.get("sign"), options);
    }
    if (options.is("compress", "after-signing")) {
      part = compressed(part);
    }
    if (!options.is("encrypt", "none")) {
      String kind = Cms.isAuthenticated(options) ? "authEnveloped-data" : "enveloped-data";
      part = pkcs7(kind, "smime.p7m", Cms.encrypt(Entity.bytes(part), options));
    }
    if (covered == null) {
      covered = part == document ? Entity.decodedBody(document) : Entity.bytes(document);
    }
    address(part, options.get("from"), options.get("to"), options.get("message_id", newMessageId()));
    requestReceipt(part, options);
    return new Outgoing(part, new Mic(covered));
  }

  static String newMessageId() {
    return "<" + UUID.randomUUID() + "@java-partner>";
  }

  static void address(MimeBodyPart http, String from, String to, String messageId) throws Exception {
    http.setHeader("AS2-Version", "1.2");
    http.setHeader("AS2-From", from);
    http.setHeader("AS2-To", to);
    http.setHeader("Message-ID", messageId);
    http.setHeader("MIME-Version", "1.0");
    http.setHeader("Date", DateTimeFormatter.RFC_1123_DATE_TIME.format(ZonedDateTime.now(ZoneOffset.UTC)));
  }

  static MimeBodyPart signed(MimeBodyPart part, String digest, Options options) throws Exception {
    SMIMESignedGenerator generator = new SMIMESignedGenerator("binary");
    generator.addSignerInfoGenerator(Cms.signer(digest, options));
    generator.addCertificates(Cms.embeddedCertificates(options));
    return Entity.of(generator.generate(part), "");
  }

  private static void requestReceipt(MimeBodyPart http, Options options) throws Exception {
    if (options.is("receipt", "none")) {
      return;
    }
    http.setHeader("Disposition-Notification-To", "edi@globex.example");
    if (options.is("signed_receipt", "True")) {
      String digest = options.get("micalg", options.is("sign", "none") ? "sha256" : options.get("sign"));
      http.setHeader("Disposition-Notification-Options",
          "signed-receipt-protocol=optional, pkcs7-signature; signed-receipt-micalg=optional, " + digest);
    }
    if (options.is("receipt", "async")) {
      http.setHeader("Receipt-Delivery-Option", options.get("receipt_url"));
    }
  }

  private static MimeBodyPart document(Options options) throws Exception {
    MimeMultipart attachments = new MimeMultipart("related");
    String type = options.get("content_type");
    for (String file : options.all("file")) {
      Path path = Path.of(file);
      MimeBodyPart part = Entity.binary(type, Files.readAllBytes(path));
      part.setHeader("Content-Disposition", "attachment; filename=\"" + path.getFileName() + "\"");
      attachments.addBodyPart(part);
    }
    return attachments.getCount() == 1 ? (MimeBodyPart) attachments.getBodyPart(0)
        : Entity.of(attachments, "; type=\"" + type + "\"");
  }

  private static MimeBodyPart compressed(MimeBodyPart part) throws Exception {
    return pkcs7("compressed-data", "smime.p7z", Cms.compress(Entity.bytes(part)));
  }

  private static MimeBodyPart pkcs7(String kind, String name, byte[] body) throws Exception {
    return Entity.binary("application/pkcs7-mime; name=" + name + "; smime-type=" + kind, body);
  }
}

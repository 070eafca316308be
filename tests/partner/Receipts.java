import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import javax.mail.internet.InternetHeaders;
import javax.mail.internet.MimeBodyPart;
import javax.mail.internet.MimeMultipart;

/** Writes and reads message disposition notifications. */
final class Receipts {
  private static final Pattern MICALG = Pattern.compile("signed-receipt-micalg=\\s*\\w+\\s*,\\s*([\\w-]+)");

  private Receipts() {}

  /** The digest that was asked for, else the signature's, else RFC 4130's default. */
  static String micDigest(MimeBodyPart request, Options facts, Options options) throws Exception {
    return options.get("receipt_digest", askedDigest(request, facts.get("sign", "sha1")));
  }

  private static String askedDigest(MimeBodyPart request, String fallback) throws Exception {
    Matcher asked = MICALG.matcher("" + request.getHeader("Disposition-Notification-Options", null));
    return asked.find() ? asked.group(1) : fallback;
  }

  /** Options named `receipt_...` replace what a correct receipt would say. */
  static MimeBodyPart write(MimeBodyPart request, String mic, String disposition, Options options)
      throws Exception {
    String us = request.getHeader("AS2-To", null);
    String quoted = options.get("receipt_mic", mic);
    String fields = "Reporting-UA: java-partner\r\n"
        + "Original-Recipient: rfc822; " + us + "\r\nFinal-Recipient: rfc822; " + us + "\r\n"
        + "Original-Message-ID: " + options.get("receipt_id", request.getHeader("Message-ID", null)) + "\r\n"
        + "Disposition: automatic-action/MDN-sent-automatically; "
        + options.get("receipt_disposition", disposition) + "\r\n"
        + (quoted.equals("none") ? "" : "Received-Content-MIC: " + quoted + "\r\n");
    MimeMultipart parts = new MimeMultipart("report");
    parts.addBodyPart(Entity.binary("text/plain", "A receipt from the Java partner.".getBytes(US_ASCII)));
    parts.addBodyPart(Entity.binary("message/disposition-notification", fields.getBytes(US_ASCII)));
    MimeBodyPart receipt = Entity.of(parts, "; report-type=disposition-notification");

    String wishes = "" + request.getHeader("Disposition-Notification-Options", null);
    String signer = options.get("receipt_signer", options.get("local_identity"));
    if (wishes.contains("pkcs7-signature") && !signer.equals("none")) {
      String digest = askedDigest(request, "sha1").replace("-", "");
      receipt = Outgoing.signed(receipt, digest, new Options().add("local_identity", signer));
    }
    Outgoing.address(receipt, us, request.getHeader("AS2-From", null), Outgoing.newMessageId());
    return receipt;
  }

  /** Throws if it is signed, but not by one of `peer_identity`. */
  static Options read(MimeBodyPart http, Options options) throws Exception {
    Incoming receipt = Incoming.unpack(http, options);
    if (!receipt.innermost().isMimeType("multipart/report")) {
      throw new IllegalArgumentException("not a receipt: " + receipt.innermost().getContentType());
    }
    MimeMultipart parts = Entity.parts(receipt.innermost());
    InternetHeaders fields = new InternetHeaders(parts.getBodyPart(1).getInputStream());
    return receipt.facts()
        .add("from", http.getHeader("AS2-From", null))
        .add("to", http.getHeader("AS2-To", null))
        .add("text", new String(parts.getBodyPart(0).getInputStream().readAllBytes(), US_ASCII))
        .add("original_id", fields.getHeader("Original-Message-ID", null))
        .add("disposition", fields.getHeader("Disposition", null).replaceFirst("^[^;]*;\\s*", ""))
        .add("mic", fields.getHeader("Received-Content-MIC", null));
  }
}

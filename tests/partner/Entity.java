import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import javax.mail.Header;
import javax.mail.internet.ContentType;
import javax.mail.internet.InternetHeaders;
import javax.mail.internet.MimeBodyPart;
import javax.mail.internet.MimeMultipart;
import javax.mail.internet.MimeUtility;
import javax.mail.util.ByteArrayDataSource;
import javax.mail.util.SharedByteArrayInputStream;

/** MIME entities, through JavaMail. An HTTP request or response is one too, with all its headers. */
final class Entity {
  private Entity() {}

  static MimeBodyPart of(String type, byte[] body) throws Exception {
    MimeBodyPart part = new MimeBodyPart(new InternetHeaders(), body);
    part.setHeader("Content-Type", MimeUtility.unfold(type));
    return part;
  }

  static MimeBodyPart binary(String type, byte[] body) throws Exception {
    MimeBodyPart part = of(type, body);
    part.setHeader("Content-Transfer-Encoding", "binary");
    return part;
  }

  static MimeBodyPart of(MimeMultipart parts, String parameters) throws Exception {
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    parts.writeTo(body);
    return of(parts.getContentType() + parameters, body.toByteArray());
  }

  static MimeBodyPart fromHttp(Map<String, List<String>> headers, byte[] body) throws Exception {
    MimeBodyPart part = new MimeBodyPart(new InternetHeaders(), body);
    for (var header : headers.entrySet()) {
      if (header.getKey() != null) {
        part.setHeader(header.getKey(), header.getValue().get(0));
      }
    }
    return part;
  }

  static MimeBodyPart parse(byte[] bytes) throws Exception {
    return new MimeBodyPart(new SharedByteArrayInputStream(bytes));
  }

  static List<Header> headers(MimeBodyPart part) throws Exception {
    return Collections.list(part.getAllHeaders());
  }

  static byte[] rawBody(MimeBodyPart part) throws Exception {
    return part.getRawInputStream().readAllBytes();
  }

  static byte[] decodedBody(MimeBodyPart part) throws Exception {
    return part.getInputStream().readAllBytes();
  }

  static byte[] bytes(MimeBodyPart part) throws Exception {
    ByteArrayOutputStream whole = new ByteArrayOutputStream();
    for (String line : Collections.list(part.getAllHeaderLines())) {
      whole.write((line + "\r\n").getBytes(ISO_8859_1));
    }
    whole.write("\r\n".getBytes(ISO_8859_1));
    part.getRawInputStream().transferTo(whole);
    return whole.toByteArray();
  }

  static MimeMultipart parts(MimeBodyPart part) throws Exception {
    return new MimeMultipart(new ByteArrayDataSource(rawBody(part), part.getContentType()));
  }

  static String parameter(MimeBodyPart part, String name) throws Exception {
    return new ContentType(part.getContentType()).getParameter(name);
  }
}

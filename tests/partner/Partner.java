import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.security.Security;
import javax.mail.internet.MimeBodyPart;
import org.bouncycastle.jce.provider.BouncyCastleProvider;

/**
 * An AS2 trading partner on BouncyCastle and JavaMail, which most AS2 products use. It shares nothing with
 * the gateway. It answers one command a line until its input ends; tests/e2e/support/java.py drives it.
 * The argument is its TLS certificate.
 */
final class Partner {
  private Partner() {}

  public static void main(String[] arguments) throws Exception {
    System.setProperty("sun.net.httpserver.nodelay", "true");
    Security.addProvider(new BouncyCastleProvider());
    Station station = new Station(Keys.tls(arguments[0]));
    BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      try {
        System.out.println(run(Options.parse(line), station));
      } catch (Exception fault) {
        fault.printStackTrace();
        System.out.println(new Options().add("fault", fault));
      }
    }
    System.exit(0);
  }

  private static Options run(Options options, Station station) throws Exception {
    return switch (options.get("command")) {
      case "behave" -> station.behave(options);
      case "send" -> station.send(options);
      case "await" -> station.await(options.get("message_id"));
      case "pack" -> data(Entity.bytes(Outgoing.pack(options).http()));
      case "unpack" -> unpack(Entity.parse(options.bytes("data")), options);
      case "read-receipt" -> Receipts.read(Entity.parse(options.bytes("data")), options);
      case "sign" -> data(Cms.sign(options.bytes("data"), options));
      case "encrypt" -> data(Cms.encrypt(options.bytes("data"), options));
      case "compress" -> data(Cms.compress(options.bytes("data")));
      default -> throw new IllegalArgumentException(options.get("command"));
    };
  }

  private static Options data(byte[] bytes) {
    return new Options().add("data", bytes);
  }

  /** What a message holds, and the receipt that it is due. */
  private static Options unpack(MimeBodyPart request, Options options) throws Exception {
    Incoming message = Incoming.unpack(request, options);
    Options facts = message.describe(Receipts.micDigest(request, message.facts(), options));
    return facts.add("data", Entity.bytes(Receipts.write(request, facts.get("mic"), "processed", options)));
  }
}

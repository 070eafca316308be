import java.security.MessageDigest;
import java.util.Base64;
import java.util.Locale;

/** The bytes that a message integrity check covers, since the digest may be named only later. */
record Mic(byte[] covered) {
  String text(String digestName) throws Exception {
    String name = digestName.toUpperCase(Locale.ROOT).replaceFirst("^SHA-?", "SHA-");
    byte[] digest = MessageDigest.getInstance(name).digest(covered);
    return Base64.getEncoder().encodeToString(digest) + ", " + digestName;
  }

  boolean matches(String quoted) throws Exception {
    String[] sides = quoted.split("\\s*,\\s*");
    return text(sides[1]).startsWith(sides[0] + ",");
  }
}

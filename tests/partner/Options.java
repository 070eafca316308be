import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.util.ArrayList;
import java.util.Base64;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/** A command or its answer: one form-encoded line. A name may repeat, and bytes are base64. */
final class Options {
  private final Map<String, List<String>> values = new LinkedHashMap<>();

  static Options parse(String line) {
    Options options = new Options();
    for (String pair : line.split("&")) {
      String[] sides = pair.split("=", 2);
      options.add(sides[0], URLDecoder.decode(sides[1], UTF_8));
    }
    return options;
  }

  Options add(String name, Object value) {
    if (value != null) {
      String text = value instanceof byte[] bytes ? Base64.getEncoder().encodeToString(bytes) : "" + value;
      values.computeIfAbsent(name, unused -> new ArrayList<>()).add(text);
    }
    return this;
  }

  List<String> all(String name) {
    return values.getOrDefault(name, List.of());
  }

  String get(String name, String fallback) {
    return values.containsKey(name) ? all(name).get(0) : fallback;
  }

  String get(String name) {
    return all(name).stream().findFirst().orElseThrow(() -> new IllegalArgumentException("no " + name));
  }

  boolean is(String name, String value) {
    return all(name).contains(value);
  }

  byte[] bytes(String name) {
    return Base64.getDecoder().decode(get(name));
  }

  @Override
  public String toString() {
    StringJoiner line = new StringJoiner("&");
    values.forEach((name, all) -> all.forEach(each -> line.add(name + "=" + URLEncoder.encode(each, UTF_8))));
    return line.toString();
  }
}

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.URI;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import javax.mail.Header;
import javax.mail.internet.MimeBodyPart;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;

/** The partner on the network: takes messages at /as2 and receipts at /receipts, and posts its own. */
final class Station {
  private record Response(int status, MimeBodyPart entity) {}

  private interface Route {
    void serve(HttpExchange exchange, MimeBodyPart request) throws Exception;
  }

  private static final int PATIENCE_SECONDS = 60;

  private final HttpServer plain;
  private final HttpsServer secure;
  private final Map<String, CompletableFuture<Options>> arrivals = new ConcurrentHashMap<>();
  private volatile Options behaviour = new Options();

  Station(SSLContext tls) throws Exception {
    InetSocketAddress loopback = new InetSocketAddress(InetAddress.getByName("127.0.0.1"), 0);
    plain = HttpServer.create(loopback, 0);
    secure = HttpsServer.create(loopback, 0);
    secure.setHttpsConfigurator(new HttpsConfigurator(tls));
    HttpsURLConnection.setDefaultSSLSocketFactory(tls.getSocketFactory());
    for (HttpServer server : new HttpServer[] {plain, secure}) {
      route(server, "/as2", this::takeMessage);
      route(server, "/receipts", this::takeReceipt);
      server.setExecutor(Executors.newCachedThreadPool());
      server.start();
    }
  }

  /** Sets the keys and any misbehaviour for what arrives from now on, and tells the ports. */
  Options behave(Options options) {
    behaviour = options;
    arrivals.clear();
    return new Options().add("http", plain.getAddress().getPort())
        .add("https", secure.getAddress().getPort());
  }

  /** Waits for the message with this Message-ID, or for the receipt of one that we sent. */
  Options await(String messageId) throws Exception {
    return arrival(messageId).get(PATIENCE_SECONDS, TimeUnit.SECONDS);
  }

  /** Sends a message, and checks any receipt against the MIC that we computed. */
  Options send(Options options) throws Exception {
    Outgoing message = Outgoing.pack(options);
    String messageId = message.http().getHeader("Message-ID", null);
    Response response = post(options.get("url"), message.http());
    int bodyBytes = response.entity().getSize();
    Options result = new Options();
    if (response.status() / 100 == 2 && !options.is("receipt", "none")) {
      boolean later = options.is("receipt", "async") && bodyBytes == 0;
      result = later ? await(messageId) : Receipts.read(response.entity(), options);
      String mic = result.get("mic", null);
      result.add("mic_matches", mic != null && message.mic().matches(mic));
    }
    return result.add("status", response.status()).add("body_bytes", bodyBytes).add("sent_id", messageId);
  }

  private CompletableFuture<Options> arrival(String messageId) {
    return arrivals.computeIfAbsent(messageId, unused -> new CompletableFuture<>());
  }

  private void takeReceipt(HttpExchange exchange, MimeBodyPart request) throws Exception {
    Options receipt = Receipts.read(request, behaviour);
    exchange.sendResponseHeaders(200, -1);
    arrival(receipt.get("original_id")).complete(receipt);
  }

  private void takeMessage(HttpExchange exchange, MimeBodyPart request) throws Exception {
    Options options = behaviour;
    Options facts;
    String disposition = "processed";
    try {
      Incoming message = Incoming.unpack(request, options);
      facts = message.describe(Receipts.micDigest(request, message.facts(), options));
    } catch (Exception refusal) {
      refusal.printStackTrace();
      facts = new Options().add("refusal", refusal);
      disposition = "processed/error: unexpected-processing-error";
    }
    if (request.getHeader("Disposition-Notification-To") == null) {
      exchange.sendResponseHeaders(200, -1);
      facts.add("receipt", "none");
    } else {
      MimeBodyPart receipt = Receipts.write(request, facts.get("mic", "none"), disposition, options);
      facts.add("signed_receipt", receipt.isMimeType("multipart/signed"));
      deliver(receipt, exchange, options, facts);
    }
    arrival(request.getHeader("Message-ID", null)).complete(facts);
  }

  private static void deliver(MimeBodyPart receipt, HttpExchange exchange, Options options, Options facts)
      throws Exception {
    String returnUrl = exchange.getRequestHeaders().getFirst("Receipt-Delivery-Option");
    facts.add("receipt", returnUrl == null ? "sync" : "async");
    if (returnUrl == null) {
      for (Header header : Entity.headers(receipt)) {
        exchange.getResponseHeaders().set(header.getName(), header.getValue());
      }
      exchange.sendResponseHeaders(200, receipt.getSize());
      exchange.getResponseBody().write(Entity.rawBody(receipt));
    } else if (options.get("status_after_receipt", null) != null) {
      facts.add("receipt_status", post(returnUrl, receipt).status());
      exchange.sendResponseHeaders(Integer.parseInt(options.get("status_after_receipt")), -1);
    } else {
      exchange.sendResponseHeaders(200, -1);
      facts.add("receipt_status", post(returnUrl, receipt).status());
    }
  }

  private static void route(HttpServer server, String path, Route route) {
    server.createContext(path, exchange -> {
      try (exchange) {
        byte[] body = exchange.getRequestBody().readAllBytes();
        route.serve(exchange, Entity.fromHttp(exchange.getRequestHeaders(), body));
      } catch (Exception fault) {
        fault.printStackTrace();
      }
    });
  }

  private static Response post(String url, MimeBodyPart entity) throws Exception {
    var connection = (HttpURLConnection) URI.create(url).toURL().openConnection(Proxy.NO_PROXY);
    connection.setReadTimeout(PATIENCE_SECONDS * 1000);
    connection.setDoOutput(true);
    connection.setFixedLengthStreamingMode(entity.getSize());
    // A pooled connection may be to a gateway that has since stopped.
    connection.setRequestProperty("Connection", "close");
    for (Header header : Entity.headers(entity)) {
      connection.setRequestProperty(header.getName(), header.getValue());
    }
    entity.getRawInputStream().transferTo(connection.getOutputStream());
    int status = connection.getResponseCode();
    try (InputStream body = status < 400 ? connection.getInputStream() : connection.getErrorStream()) {
      byte[] bytes = body == null ? new byte[0] : body.readAllBytes();
      return new Response(status, Entity.fromHttp(connection.getHeaderFields(), bytes));
    }
  }
}

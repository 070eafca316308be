import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.Map;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;

/** A private process on javax.jms. It answers each line of JSON on its input with one on its output. */
public final class Client {
  private static final ObjectMapper JSON = new ObjectMapper();

  private final Map<String, MessageConsumer> consumers = new HashMap<>();
  private Connection connection;
  private Session session;

  private Client() {}

  public static void main(String[] arguments) throws IOException {
    Client client = new Client();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      ObjectNode answer = JSON.createObjectNode();
      try {
        client.obey(JSON.readTree(line), answer.putArray("result"));
      } catch (JMSException failure) {
        answer.put("error", failure.toString());
      }
      System.out.write(JSON.writeValueAsBytes(answer));
      System.out.println();
    }
    System.exit(0);
  }

  private void obey(JsonNode order, ArrayNode result) throws JMSException, IOException {
    switch (order.get("operation").asText()) {
      case "connect" -> connect(order);
      case "subscribe" -> subscribe(order);
      case "send" -> send(order.get("messages"), result);
      case "receive" -> receive(consumers.get(order.get("name").asText()), result);
      default -> connection.close();
    }
  }

  private void connect(JsonNode order) throws JMSException {
    ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(order.get("url").asText());
    connection = factory.createConnection(order.get("user").asText(), order.get("password").asText());
    connection.setClientID("erp");
    connection.start();
    session = connection.createSession(true, Session.SESSION_TRANSACTED);
  }

  private void subscribe(JsonNode order) throws JMSException {
    String name = order.get("name").asText();
    String from = order.get("from").asText();
    consumers.put(name, order.path("topic").asBoolean()
        ? session.createDurableSubscriber(session.createTopic(from), name)
        : session.createConsumer(session.createQueue(from)));
  }

  private Message messageOf(JsonNode wanted) throws JMSException, IOException {
    byte[] body = wanted.get("body").binaryValue();
    switch (wanted.path("kind").asText()) {
      case "text":
        return session.createTextMessage(new String(body, StandardCharsets.UTF_8));
      case "map":
        return session.createMapMessage();
      default:
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(body);
        return message;
    }
  }

  private void send(JsonNode messages, ArrayNode ids) throws JMSException, IOException {
    MessageProducer producer = session.createProducer(null);
    for (JsonNode wanted : messages) {
      Message message = messageOf(wanted);
      for (Map.Entry<String, JsonNode> field : (Iterable<Map.Entry<String, JsonNode>>) wanted.get("fields")::fields) {
        message.setStringProperty(field.getKey(), field.getValue().asText());
      }
      message.setJMSCorrelationID(wanted.path("correlation").textValue());
      producer.send(session.createQueue(wanted.get("to").asText()), message, DeliveryMode.PERSISTENT,
          Message.DEFAULT_PRIORITY, wanted.path("ttl").asLong());
      ids.add(message.getJMSMessageID());
    }
    session.commit();
    producer.close();
  }

  private void receive(MessageConsumer consumer, ArrayNode result) throws JMSException {
    for (Message message = consumer.receive(50); message != null; message = consumer.receive(50)) {
      ObjectNode shown = result.addObject();
      ObjectNode fields = shown.putObject("fields");
      for (Enumeration<?> names = message.getPropertyNames(); names.hasMoreElements();) {
        String name = (String) names.nextElement();
        fields.put(name, message.getStringProperty(name));
      }
      shown.put("correlation", message.getJMSCorrelationID()).put("expires", message.getJMSExpiration() > 0);
      shown.put("persistent", message.getJMSDeliveryMode() == DeliveryMode.PERSISTENT);
      if (message instanceof TextMessage text) {
        String body = text.getText() == null ? "" : text.getText();
        shown.put("kind", "text").put("body", body.getBytes(StandardCharsets.UTF_8));
      } else if (message instanceof BytesMessage bytes) {
        byte[] body = new byte[(int) bytes.getBodyLength()];
        bytes.readBytes(body);
        shown.put("kind", "bytes").put("body", body);
      }
    }
    session.commit();
  }
}

import java.io.File;
import java.util.List;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.security.AuthenticationUser;
import org.apache.activemq.security.SimpleAuthenticationPlugin;

/** ActiveMQ with its store on disk. Arguments: a directory, a user, a password, and the URLs to listen on. */
public final class Broker {
  private Broker() {}

  public static void main(String[] arguments) throws Exception {
    BrokerService broker = new BrokerService();
    broker.setDataDirectoryFile(new File(arguments[0]));
    broker.setUseJmx(false);
    broker.setAdvisorySupport(false);
    AuthenticationUser user = new AuthenticationUser(arguments[1], arguments[2], "users");
    broker.setPlugins(new BrokerPlugin[] {new SimpleAuthenticationPlugin(List.of(user))});
    for (String url : List.of(arguments).subList(3, arguments.length)) {
      broker.addConnector(url);
    }
    broker.start();
    broker.waitUntilStopped();
  }
}

import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.ArrayList;

// A service that keeps BYTES for each request, until it holds MOST such blocks.
public class Keep {
    public static void main(String[] args) throws Exception {
        int size = Integer.parseInt(System.getenv("BYTES")), most = Integer.parseInt(System.getenv("MOST"));
        var kept = new ArrayList<byte[]>();
        HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.createContext("/", exchange -> {
            if (kept.size() < most) kept.add(new byte[size]);
            exchange.sendResponseHeaders(204, -1);
            exchange.close();
        });
        server.start();
    }
}

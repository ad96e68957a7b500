import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;

// A server that keeps 64 MiB alive, and replaces 256 KiB of it at each request.
public class Server {
    static final byte[][] live = new byte[1024][64 << 10];
    static int next;

    public static void main(String[] args) throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.createContext("/", exchange -> {
            for (int i = 0; i < 4; i++) {
                live[next++ % live.length] = new byte[64 << 10];
            }
            exchange.sendResponseHeaders(200, -1);
            exchange.close();
        });
        server.start();
    }
}

import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.concurrent.atomic.AtomicInteger;

// A service that keeps BYTES outside its heap after EVERY so many requests, until it holds MOST such blocks.
// It keeps none in its first AFTER seconds.
public class Direct {
    public static void main(String[] args) throws Exception {
        int size = Integer.parseInt(System.getenv("BYTES")), most = Integer.parseInt(System.getenv("MOST"));
        int every = Integer.parseInt(System.getenv("EVERY"));
        long from = System.nanoTime() + 1_000_000_000L * Long.parseLong(System.getenv().getOrDefault("AFTER", "0"));
        var kept = new ArrayList<ByteBuffer>();
        var requests = new AtomicInteger();
        HttpServer server = HttpServer.create(new InetSocketAddress(8080), 0);
        server.createContext("/", exchange -> {
            boolean isDue = requests.incrementAndGet() % every == 0 && System.nanoTime() - from >= 0;
            if (isDue && kept.size() < most) kept.add(ByteBuffer.allocateDirect(size));
            exchange.sendResponseHeaders(204, -1);
            exchange.close();
        });
        server.start();
    }
}

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

// Fill waits unless FILL is set. With FILL=direct it fills its direct memory as well as its heap.
public class Fill {
    static Object garbage;

    public static void main(String[] args) throws Exception {
        String mode = System.getenv("FILL");
        if (mode == null) {
            Thread.sleep(60_000);
            return;
        }
        List<Object> kept = new ArrayList<>();
        try {
            while (mode.equals("direct")) {
                kept.add(ByteBuffer.allocateDirect(1 << 20));
            }
        } catch (OutOfMemoryError expected) {
            System.out.println("no more direct memory");
        }
        try {
            while (true) {
                kept.add(new byte[16 << 10]);
                garbage = new byte[16 << 10];
            }
        } catch (OutOfMemoryError expected) {
            kept = null;
            System.out.println("filled");
        }
    }
}

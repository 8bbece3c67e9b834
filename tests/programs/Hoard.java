// Keeps 64 MiB of direct buffers from a method that has been compiled by then.
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

public class Hoard {
  static final List<ByteBuffer> kept = new ArrayList<>();

  static ByteBuffer hoard(int size) {
    return ByteBuffer.allocateDirect(size);
  }

  public static void main(String[] arguments) {
    for (int i = 0; i < 2000; i++) hoard(1);
    for (int i = 0; i < 64; i++) kept.add(hoard(1 << 20));
    System.out.println("/tmp/perf-" + ProcessHandle.current().pid() + ".map");
  }
}

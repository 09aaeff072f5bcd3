// Finds the device in sysfs, and moves data beside the JVM's own use of SIGSEGV.
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

public class Copy {
  static native void copy(long from, long to, long size);

  static long addressOf(ByteBuffer buffer) throws Exception {
    var field = java.nio.Buffer.class.getDeclaredField("address");
    field.setAccessible(true);
    return field.getLong(buffer);
  }

  public static void main(String[] arguments) throws Exception {
    Files.list(Path.of("/sys/class/infiniband")).forEach(each -> System.out.print(each.getFileName() + " "));
    System.loadLibrary("loopback");
    var from = ByteBuffer.allocateDirect(5).put("moved".getBytes());
    var to = ByteBuffer.allocateDirect(5);
    copy(addressOf(from), addressOf(to), 5);
    try {
      to.put((byte) ((int[]) null).length);
    } catch (NullPointerException expected) {
      System.out.println(StandardCharsets.US_ASCII.decode(to));
    }
  }
}

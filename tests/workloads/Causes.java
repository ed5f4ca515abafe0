import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;

/** As causes.c: a thread waits for a "monitor", or for a "collector", and prints the same line. */
public class Causes {
    static final Object lock = new Object();
    static final List<int[]> live = new ArrayList<>();
    static volatile long sink;

    static void plantedCause() {
        for (long end = System.nanoTime() + 400_000_000; System.nanoTime() < end;)
            sink++;
    }

    static void victimWaits(boolean forMonitor) throws Exception {
        String tid = java.nio.file.Files.readSymbolicLink(
            java.nio.file.Path.of("/proc/thread-self")).getFileName().toString();
        CountDownLatch held = new CountDownLatch(forMonitor ? 1 : 0);
        if (forMonitor)
            new Thread(() -> {
                synchronized (lock) {
                    held.countDown();
                    plantedCause();
                }
            }, "holder").start();
        held.await();
        long start = System.nanoTime();
        if (forMonitor)
            synchronized (lock) {
                sink++;
            }
        else
            System.gc();
        long end = System.nanoTime();
        System.out.println("victim " + tid + " " + start + " " + end);
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; arguments[0].equals("collector") && i < 3_000_000; i++)
            live.add(new int[2]);
        victimWaits(arguments[0].equals("monitor"));
    }
}

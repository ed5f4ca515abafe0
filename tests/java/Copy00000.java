/* What Reuse makes copies of. It runs long enough to be compiled. */
public class Copy00000 implements Runnable {
    static volatile long sink;

    static void work() {
        for (int i = 0; i < 200; i++)
            sink += i;
    }

    public void run() {
        for (int i = 0; i < 3000; i++)
            work();
    }
}

import java.util.Arrays;
import java.util.concurrent.ThreadFactory;
import java.util.stream.IntStream;

/*
 * Shapes MILLISECONDS SHAPE...
 *
 * Each shape comes to burn() in another way. That prints the JVM's own stack trace, and the times
 * between which the thread was in spin(), as a line of JSON.
 */
public class Shapes {
    static volatile long sink;
    static long duration;

    /* A long step is time in which another thread had the CPU. */
    static void spin() {
        for (long left = duration, last = System.nanoTime(); left > 0;) {
            for (int i = 0; i < 1000; i++)
                sink += i;
            long now = System.nanoTime();

            left -= Math.min(now - last, 500000);
            last = now;
        }
    }

    static String quoted(String text) {
        StringBuilder out = new StringBuilder("\"");

        for (char c : (text == null ? "" : text).toCharArray())
            out.append(c < 128 ? "" + c : "\\u" + Integer.toHexString(0x10000 + c).substring(1));
        return out + "\"";
    }

    static void print(StackTraceElement[] trace, long start, long end) {
        StringBuilder chain = new StringBuilder();

        for (StackTraceElement frame : trace)
            chain.append(chain.length() > 0 ? ",[" : "[")
                 .append(quoted(frame.getClassName() + "." + frame.getMethodName())).append(',')
                 .append(quoted(frame.getFileName())).append(',')
                 .append(Math.max(frame.getLineNumber(), 0)).append(']');
        System.out.println("{\"start\":" + start + ",\"end\":" + end + ",\"chain\":[" + chain + "]}");
    }

    static void burn(boolean really) {
        if (!really)
            return;
        long start = System.nanoTime();

        spin(); print(new Throwable().getStackTrace(), start, System.nanoTime());
    }

    static void plain() {
        burn(true);
    }

    static void inner(boolean really) {
        sink++;
        burn(really);
    }

    static void middle(boolean really) {
        inner(really);
        sink++;
    }

    static void outer(boolean really) {
        middle(really);
    }

    static void compiled() {
        for (int i = 30000; i >= 0; i--)
            outer(i == 0);
    }

    static class Animal {
        void live() {
            sink++;
        }
    }

    static class Cat extends Animal {
        void live() {
        }
    }

    /* Its code assumes that no class overrides live(), so loading Cat deoptimizes its frame. */
    static void adopt(Animal animal, Runnable then) {
        animal.live();
        then.run();
    }

    static void deoptimized() {
        Runnable[] actions = {() -> sink++, () -> sink--, () -> sink += 2};
        Runnable last = () -> {
            try {
                Class.forName("Shapes$Cat");
            } catch (ClassNotFoundException missing) {
                throw new AssertionError(missing);
            }
            burn(true);
        };

        for (int i = 30000; i >= 0; i--)
            adopt(new Animal(), i == 0 ? last : actions[i % 3]);
    }

    static void descend(int levels) {
        if (levels == 0)
            burn(true);
        else
            descend(levels - 1);
    }

    static void deep() {
        descend(950);
    }

    static void deeper() {
        descend(1500);
    }

    static void library() {
        IntStream.range(0, 3).boxed().map(n -> n * 2).forEach(n -> burn(n == 4));
    }

    static native void throughC();

    static void calledFromC() {
        burn(true);
    }

    static void jni() {
        System.load(System.getProperty("library"));
        throughC();
    }

    static void work(int n) {
        burn(true);
    }

    static void work(String[] words, long n) {
        burn(true);
    }

    static void overloads() {
        work(1);
        work(null, 2);
    }

    static void gr\u00f6\u00dfe\ud835\udc00() {
        burn(true);
    }

    static void names() {
        gr\u00f6\u00dfe\ud835\udc00();
    }

    static class Initialized {
        static {
            burn(true);
        }
    }

    static void initializer() {
        new Initialized();
    }

    static void run(ThreadFactory factory, Runnable body) throws InterruptedException {
        Thread thread = factory.newThread(body);

        thread.start();
        thread.join();
    }

    static void thread() throws Exception {
        run(Thread::new, Shapes::plain);
    }

    static ThreadFactory virtualThreads() throws Exception {
        return (ThreadFactory)Class.forName("java.lang.Thread$Builder").getMethod("factory")
            .invoke(Thread.class.getMethod("ofVirtual").invoke(null));
    }

    static void virtual() throws Exception {
        run(virtualThreads(), Shapes::compiled);
    }

    static void yieldAt(int levels) {
        if (levels > 0) {
            yieldAt(levels - 1);
        } else {
            Thread.yield();
            burn(true);
        }
    }

    static void resumed() throws Exception {
        run(virtualThreads(), () -> yieldAt(5));
    }

    static void enter(Object lock) {
        synchronized (lock) {
            sink++;
        }
    }

    /* Holds a monitor, for which another thread waits, until there is some input. */
    static void blocked() throws Exception {
        Object lock = new Object();
        Thread waiter = new Thread(() -> enter(lock), "waiter");

        synchronized (lock) {
            waiter.start();
            while (waiter.getState() != Thread.State.BLOCKED)
                Thread.yield();
            print(waiter.getStackTrace(), 0, 0);
            System.in.read();
        }
    }

    /* After this the JVM has freed something, as one that has run for long has. */
    static void unload() throws Exception {
        java.net.URL[] path = {Shapes.class.getProtectionDomain().getCodeSource().getLocation()};

        new java.net.URLClassLoader(path, null).loadClass("Copy00000");
        System.gc();
    }

    static void pause() throws Exception {
        System.out.println("{}");
        System.in.read();
    }

    static void linger() throws Exception {
        while (System.in.available() == 0)
            sink++;
    }

    public static void main(String[] arguments) throws Exception {
        duration = Long.parseLong(arguments[0]) * 1000000;
        for (String name : Arrays.copyOfRange(arguments, 1, arguments.length))
            Shapes.class.getDeclaredMethod(name).invoke(null);
    }
}

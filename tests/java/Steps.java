import java.util.concurrent.locks.LockSupport;

/*
 * One chain of calls, from step1 to step9, for a stepper to follow. Each method calls only the next,
 * so a frame that is missing, doubled or left over shows in the numbers. Those with an "i" after the
 * number are kept in the interpreter by the options in test_java_stacks.py.
 */
public class Steps {
    interface Link {
        long step6(int n);
    }

    static abstract class Base implements Link {
        abstract long step5(int n);

        public long step6(int n) {
            return step7i(n, 1, 2, 3, 4, 5, 6, 7, 8, 9) + n;
        }
    }

    static class First extends Base {
        long step5(int n) {
            return links[n % 3].step6(n) + 1;
        }
    }

    static class Second extends Base {
        synchronized long step5(int n) {
            return links[n % 3].step6(n) + 2;
        }
    }

    static class Third extends Base {
        long step5(int n) {
            return links[n % 3].step6(n) + 3;
        }
    }

    static volatile long sink;
    static volatile boolean warm;
    static final Base[] bases = {new First(), new Second(), new Third()};
    static final Link[] links = bases.clone();
    static final Object[] kinds = {bases[0], "neither"};
    static final RuntimeException failure = new RuntimeException();
    static final byte[] from = new byte[200], to = new byte[200];

    static long step9(int n, long a, long b, long c, long d, long e, long f, long g, long h, long i) {
        sink += kinds[n % 2] instanceof Link || kinds[n % 2] instanceof Runnable ? 1 : 0;
        System.arraycopy(from, 0, to, 0, 100 + n % 50);
        if (n % 4 == 0)
            throw failure;
        return a + b + c + d + e + f + g + h + i + (Thread.holdsLock(from) ? 1 : 0);
    }

    static long step8i(int n) {
        long first = n, second = first * 2;

        return step9(n, first, second, 3, 4, 5, 6, 7, 8, 9);
    }

    static long step7i(int n, long a, long b, long c, long d, long e, long f, long g, long h, long i) {
        return step8i(n) + a + i + (Thread.holdsLock(to) ? 1 : 0);
    }

    /* Its return is at every distance from some instruction, also just past what the hook copies. */
    static long step4(int n) {
        long result = bases[n % 3].step5(n);

        for (int i = 0; i < 12; i++)
            sink += result;
        return result;
    }

    static long step3inlined(int n) {
        return step4(n) + 1;
    }

    static long step2(int n) {
        try {
            return step3inlined(n) + 1;
        } catch (RuntimeException caught) {
            return 0;
        }
    }

    static void step1i() {
        for (int n = 0;; n = (n + 1) % 1000000) {
            step2(n);
            warm = n > 10000;
        }
    }

    public static void main(String[] arguments) {
        new Thread(() -> {
            while (!warm)
                LockSupport.parkNanos(1000000);
            System.out.println("warm");
            for (;;)
                LockSupport.park();
        }).start();
        step1i();
    }
}

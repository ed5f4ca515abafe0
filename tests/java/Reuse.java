import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/*
 * Reuse unload|redefine ROUNDS NAMES
 *
 * Runs copies of one class that differ only in the number in their names, so that each takes the
 * memory of an earlier one. The numbers start again after NAMES. A redefined class keeps its name,
 * and changes that of its file. A line of input starts the rounds, and each prints its number,
 * start and end. After ROUNDS, one more lasts until the next line.
 */
public class Reuse {
    static Instrumentation agent;
    static String template;

    public static void premain(String options, Instrumentation instrumentation) {
        agent = instrumentation;
    }

    static byte[] copy(String from, String to) {
        return template.replace(from, to).getBytes(StandardCharsets.ISO_8859_1);
    }

    static class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static void round(Class<?> type, int number, boolean last) throws Exception {
        long start = System.nanoTime();

        do
            ((Runnable)type.getConstructor().newInstance()).run();
        while (last && System.in.available() == 0);
        System.out.println(number + " " + start + " " + System.nanoTime());
    }

    public static void main(String[] arguments) throws Exception {
        String path = System.getProperty("java.class.path").split(":")[0] + "/Copy00000.class";

        template = new String(Files.readAllBytes(Paths.get(path)), StandardCharsets.ISO_8859_1);
        System.out.println("ready");
        System.in.read();
        for (int left = Integer.parseInt(arguments[1]); left >= 0; left--) {
            int number = 1 + left % Integer.parseInt(arguments[2]);
            String name = "Copy" + Integer.toString(100000 + number).substring(1);

            if (arguments[0].equals("unload")) {
                round(new Loader().define(copy("Copy00000", name)), number, left == 0);
            } else {
                agent.redefineClasses(
                    new ClassDefinition(Copy00000.class, copy("Copy00000.java", name + ".java")));
                round(Copy00000.class, number, left == 0);
            }
            System.gc();
        }
    }
}

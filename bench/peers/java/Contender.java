import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Scanner;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;

/** Caffeine as a contender (see ../contender.py), with a bound and an expiry as Tandem has. */
public final class Contender {
    private static final int VALUE_SIZE = 100;

    private final Cache<String, byte[]> cache =
        Caffeine.newBuilder().maximumSize(200_000).expireAfterWrite(Duration.ofMinutes(5)).build();
    private final AtomicLong loads = new AtomicLong();
    private final Function<String, byte[]> loader = key -> {
        loads.incrementAndGet();
        return new byte[VALUE_SIZE];
    };
    private String[] keys;
    private volatile byte[] lastCopy;

    private void call(int first, int end) {
        byte[] copy = new byte[VALUE_SIZE];
        for (int i = first; i < end; i++)
            System.arraycopy(cache.get(keys[i], loader), 0, copy, 0, VALUE_SIZE);
        lastCopy = copy;
    }

    private String run(int first, int count, int callers) throws InterruptedException {
        Thread[] threads = new Thread[callers];
        loads.set(0);
        long began = System.nanoTime();
        for (int i = 0; i < callers; i++) {
            int from = first + count * i / callers, end = first + count * (i + 1) / callers;
            threads[i] = new Thread(() -> call(from, end));
            threads[i].start();
        }
        for (Thread thread : threads) thread.join();
        return (System.nanoTime() - began) + " " + loads.get();
    }

    private String answer(String[] words) throws IOException, InterruptedException {
        if (words[0].equals("run"))
            return run(Integer.parseInt(words[2]), Integer.parseInt(words[3]),
                       Integer.parseInt(words[4]));
        if (words[0].equals("script")) {
            keys = Files.readAllLines(Path.of(words[1])).stream()
                .map(id -> "user:" + id).toArray(String[]::new);
            System.gc();
        }
        return "";
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        Contender contender = new Contender();
        for (Scanner input = new Scanner(System.in); input.hasNextLine();)
            System.out.println(contender.answer(input.nextLine().split(" ")));
    }
}

// Spark's own client, fetching the same shuffle partitions from several external shuffle services.
//
//   ShuffleBench DIR SIZE WARMUP_SECONDS SECONDS PORT SERVER_PID [PORT SERVER_PID...]
//
// It prints a line of figures for each. The services take short turns, because the speed of a shared machine changes
// by half from one second to the next, which is more than they differ on large partitions.

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

public final class ShuffleBench {
  private static final int PARTITIONS = 16;
  private static final double TURN_SECONDS = 0.25;
  // A reducer keeps five requests in flight, each for a fifth of spark.reducer.maxSizeInFlight.
  private static final int REQUESTS_IN_FLIGHT = 5;
  private static final int REQUEST_BYTES = (48 << 20) / REQUESTS_IN_FLIGHT;

  private final ShufflePeer.Client client;
  private final int size;
  private final int maps;
  private final Queue<CompletableFuture<Void>> inFlight = new ArrayDeque<>();
  private final long serverPid;
  private int requests;
  private double cpuBefore;
  private double elapsed;
  private long blocks;

  private ShuffleBench(int port, long serverPid, Path dir, int size) throws Exception {
    this.serverPid = serverPid;
    this.size = size;
    maps = Math.max(1, Math.min(REQUEST_BYTES / size, 1000));
    boolean written = Files.exists(dir);
    ShufflePeer.Layout layout = new ShufflePeer.Layout(dir);
    int[] sizes = new int[PARTITIONS];
    Arrays.fill(sizes, size);
    for (int map = 0; map < maps && !written; map++) layout.writeMap(map, sizes);
    client = new ShufflePeer.Client(port, layout);
  }

  public static void main(String[] a) {
    int code = 0;
    try {
      SparkPeer.logToStderr();
      List<ShuffleBench> services = new ArrayList<>();
      for (int at = 4; at < a.length; at += 2) {
        services.add(
            new ShuffleBench(Integer.parseInt(a[at]), Long.parseLong(a[at + 1]), Path.of(a[0]), Integer.parseInt(a[1])));
      }
      for (ShuffleBench service : services) service.warmUp(Double.parseDouble(a[2]));
      for (ShuffleBench service : services) service.cpuBefore = SparkPeer.cpuSeconds(service.serverPid);
      for (double spent = 0; spent < Double.parseDouble(a[3]); spent += TURN_SECONDS) {
        for (ShuffleBench service : services) service.takeTurn();
      }
      for (ShuffleBench service : services) service.report();
    } catch (Exception e) {
      e.printStackTrace();
      code = 1;
    }
    System.exit(code);
  }

  private void warmUp(double seconds) throws Exception {
    verify();
    fetchFor(seconds);
  }

  private void takeTurn() throws Exception {
    long start = System.nanoTime();
    blocks += fetchFor(TURN_SECONDS);
    elapsed += (System.nanoTime() - start) / 1e9;
  }

  private void report() throws Exception {
    double cpu = SparkPeer.cpuSeconds(serverPid) - cpuBefore;
    verify();
    System.out.printf(Locale.ROOT, "{\"rate\": %f, \"bytes_per_second\": %f, \"server_cpu_per_gb\": %f}%n",
        blocks / elapsed, blocks * size / elapsed, cpu / (blocks * size / 1e9));
  }

  /** What one reducer asks for: its partition of every map. */
  private String[] idsOf(int partition) {
    String[] ids = new String[maps];
    Arrays.setAll(ids, map -> "shuffle_0_" + map + "_" + partition);
    return ids;
  }

  /** Returns the number of blocks fetched. */
  private long fetchFor(double seconds) throws Exception {
    long rounds = SparkPeer.repeat(() -> {
      inFlight.add(client.fetch(ShufflePeer.EXEC_ID, idsOf(requests++ % PARTITIONS), (id, data) -> {
        if (data.size() != size) throw new IOException("wrong size of " + id);
      }));
      if (inFlight.size() == REQUESTS_IN_FLIGHT) await(inFlight.remove());
    }, seconds);
    while (!inFlight.isEmpty()) await(inFlight.remove());
    return rounds * maps;
  }

  private void verify() throws Exception {
    await(client.fetch(ShufflePeer.EXEC_ID, idsOf(1), (id, data) -> {
      byte[] start = SparkPeer.pattern(2 * size, Integer.parseInt(id.split("_")[2]));
      if (!Arrays.equals(ShufflePeer.bytesOf(data), Arrays.copyOfRange(start, size, 2 * size))) {
        throw new IOException("wrong bytes in " + id);
      }
    }));
  }

  private static void await(CompletableFuture<Void> request) throws Exception {
    request.get(SparkPeer.TIMEOUT_S, TimeUnit.SECONDS);
  }
}

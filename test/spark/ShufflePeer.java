// Spark's own external shuffle service and its client.
//
//   ShufflePeer serve [DIR]      the service on 127.0.0.1; prints "PORT n". With DIR, executor "1" of application
//                                "spark-peer" has files there, and DIR/expected holds each block under its id.
//   ShufflePeer check PORT DIR   asks the same of Spark's service and of the one on PORT, whose root holds DIR
//
// Takes any -Dspark.* setting. Exit: 0 pass, 1 fail, 2 usage.

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.zip.*;

import org.apache.spark.SparkConf;
import org.apache.spark.network.TransportContext;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.netty.SparkTransportConf;
import org.apache.spark.network.shuffle.*;
import org.apache.spark.network.shuffle.protocol.ExecutorShuffleInfo;
import org.apache.spark.network.util.TransportConf;
import scala.Option;

public class ShufflePeer {
  static final String HOST = SparkPeer.LOOPBACK;
  static final String EXEC_ID = SparkPeer.EXEC_ID;
  static final SparkConf CONF = SparkPeer.newConf().setIfMissing("spark.shuffle.service.fetch.rdd.enabled", "true");
  static final int[] SIZES = {1000, 0, 70_000, 3 << 20, 1};
  static final long LARGE_MAP_ID = 1L << 40;

  public static void main(String[] a) {
    int code = 2;
    try {
      SparkPeer.logToStderr();
      if (a.length >= 1 && a.length <= 2 && a[0].equals("serve")) {
        int port = startService();
        if (a.length == 2) new Client(port, new Layout(Path.of(a[1])).fill());
        System.out.println("PORT " + port);
        TimeUnit.HOURS.sleep(1);
      } else if (a.length == 3 && a[0].equals("check")) {
        code = check(Integer.parseInt(a[1]), Path.of(a[2]));
      } else {
        System.err.println("usage: serve [DIR] | check PORT DIR");
      }
    } catch (Throwable t) {
      t.printStackTrace();
      code = 1;
    }
    System.exit(code);
  }

  static org.apache.spark.SecurityManager security() {
    return new org.apache.spark.SecurityManager(CONF, Option.empty(),
        org.apache.spark.SecurityManager.$lessinit$greater$default$3());
  }

  static TransportConf transport(Option<org.apache.spark.SSLOptions> ssl) {
    return SparkTransportConf.fromSparkConf(CONF, "shuffle", 0, Option.empty(), ssl);
  }

  /** As ExternalShuffleService.start does it, except that that can only bind every interface. */
  static int startService() throws IOException {
    TransportConf conf = transport(Option.empty());
    return new TransportContext(conf, new ExternalBlockHandler(conf, null), true).createServer(HOST, 0, List.of())
        .getPort();
  }

  /** An executor's files, placed by Spark's own function. */
  static final class Layout {
    final Path root;
    final String[] dirs;

    Layout(Path root) throws IOException {
      this.root = root;
      dirs = new String[3];
      for (int i = 0; i < dirs.length; i++) dirs[i] = Files.createDirectories(root.resolve("local" + i)).toString();
    }

    Path pathOf(String name) { return Path.of(ExecutorDiskUtils.getFilePath(dirs, 64, name)); }

    void write(String name, byte[] bytes) throws IOException {
      Files.createDirectories(pathOf(name).getParent());
      Files.write(pathOf(name), bytes);
    }

    /** Returns the data file's bytes. */
    byte[] writeMap(long map, int[] sizes) throws IOException {
      byte[] data = SparkPeer.pattern(Arrays.stream(sizes).sum(), (int) (map % 1009));
      ByteBuffer index = ByteBuffer.allocate(8 * (sizes.length + 1)).putLong(0);
      long end = 0;
      for (int size : sizes) index.putLong(end += size);
      write("shuffle_0_" + map + "_0.data", data);
      write("shuffle_0_" + map + "_0.index", index.array());
      return data;
    }

    Layout fill() throws IOException {
      Path expected = Files.createDirectories(root.resolve("expected"));
      for (long map : new long[] {0, 1, LARGE_MAP_ID}) {
        byte[] data = writeMap(map, SIZES);
        for (int i = 0, at = 0; i < SIZES.length; at += SIZES[i++]) {
          Files.write(expected.resolve("shuffle_0_" + map + "_" + i), Arrays.copyOfRange(data, at, at + SIZES[i]));
        }
        Files.write(expected.resolve("shuffle_0_" + map + "_0_" + SIZES.length), data);
      }
      write("rdd_1_2", SparkPeer.pattern(100_000, 5));
      Files.copy(pathOf("rdd_1_2"), expected.resolve("rdd_1_2"));
      return this;
    }
  }

  /** Spark's client, whose executor has registered. */
  static final class Client {
    final ExternalBlockStoreClient client;
    final int port;

    Client(int port, Layout layout) throws Exception {
      this.port = port;
      var security = security();
      client = new ExternalBlockStoreClient(transport(Option.apply(security.getRpcSSLOptions())), security,
          security.isAuthenticationEnabled(), 20_000);
      client.init(CONF.getAppId());
      client.registerWithShuffleServer(HOST, port, EXEC_ID,
          new ExecutorShuffleInfo(layout.dirs, 64, "org.apache.spark.shuffle.sort.SortShuffleManager"));
    }

    /** Completes when every block has gone to the sink, or with the first failure. */
    CompletableFuture<Void> fetch(String execId, String[] ids, SparkPeer.BlockSink sink) {
      var done = new CompletableFuture<Void>();
      client.fetchBlocks(HOST, port, execId, ids, SparkPeer.listener(ids.length, sink, done), null);
      return done;
    }

    /** The size and checksum of each block, or "refused" if the server said no. */
    Object describe(String execId, String... ids) throws Exception {
      Map<String, String> seen = new ConcurrentSkipListMap<>();
      try {
        fetch(execId, ids, (id, data) -> seen.put(id, data.size() + "/" + checksum("CRC32", bytesOf(data))))
            .get(SparkPeer.TIMEOUT_S, TimeUnit.SECONDS);
        return seen;
      } catch (ExecutionException e) {
        if (SparkPeer.isRefusal(e.getCause())) return "refused";
        throw e;
      }
    }
  }

  static byte[] bytesOf(ManagedBuffer data) throws IOException {
    try (var in = data.createInputStream()) {
      return in.readAllBytes();
    }
  }

  static long checksum(String algorithm, byte[] bytes) {
    Checksum sum = algorithm.equals("ADLER32") ? new Adler32() : algorithm.equals("CRC32") ? new CRC32() : new CRC32C();
    sum.update(bytes);
    return sum.getValue();
  }

  /** What a service answers, by question. */
  static Map<String, Object> answersOf(int port, Path root) throws Exception {
    Layout layout = new Layout(root).fill();
    Client c = new Client(port, layout);
    Map<String, Object> answers = new LinkedHashMap<>();
    answers.put("partitions", c.describe(EXEC_ID, "shuffle_0_1_3", "shuffle_0_0_1", "shuffle_0_1_0", "shuffle_0_0_2",
        "shuffle_0_" + LARGE_MAP_ID + "_4"));
    answers.put("batches", c.describe(EXEC_ID, "shuffle_0_0_0_5", "shuffle_0_1_1_3"));
    answers.put("RDD block", c.describe(EXEC_ID, "rdd_1_2"));
    answers.put("partition out of range", c.describe(EXEC_ID, "shuffle_0_0_5"));
    answers.put("missing map", c.describe(EXEC_ID, "shuffle_0_9_0"));
    answers.put("unregistered executor", c.describe("2", "shuffle_0_0_0"));
    answers.put("other kind of block", c.describe(EXEC_ID, "broadcast_0"));

    var dirs = new CompletableFuture<Map<String, String[]>>();
    c.client.getHostLocalDirs(HOST, port, new String[] {EXEC_ID}, dirs);
    answers.put("local directories", Arrays.equals(dirs.get(20, TimeUnit.SECONDS).get(EXEC_ID), layout.dirs));

    byte[] partition = Files.readAllBytes(root.resolve("expected/shuffle_0_0_3"));
    for (String algorithm : List.of("ADLER32", "CRC32", "CRC32C", "MD5")) {
      long right = checksum(algorithm, partition);
      List<Object> causes = new ArrayList<>();
      causes.add(c.client.diagnoseCorruption(HOST, port, EXEC_ID, 0, 0, 3, right, algorithm));
      for (long[] storedAndRead : new long[][] {{right, right}, {right, 7}, {7, 7}}) {
        layout.write("shuffle_0_0_0.checksum." + algorithm, ByteBuffer.allocate(40).putLong(24, storedAndRead[0]).array());
        causes.add(c.client.diagnoseCorruption(HOST, port, EXEC_ID, 0, 0, 3, storedAndRead[1], algorithm));
      }
      answers.put("diagnoses with " + algorithm, causes);
    }

    String[] doomed = {"rdd_1_2", "shuffle_0_1_0.data", "shuffle_0_1_0.index", "rdd_9_9"};
    answers.put("removed", c.client.removeBlocks(HOST, port, EXEC_ID, doomed).get(20, TimeUnit.SECONDS));
    answers.put("left after removal", Arrays.stream(doomed).filter(n -> Files.exists(layout.pathOf(n))).count());
    return answers;
  }

  static int check(int port, Path root) throws Exception {
    Map<String, Object> got = answersOf(port, root.resolve("tested"));
    // Spark's service here is a plain one, whatever protects the other.
    for (var setting : CONF.getAll()) {
      if (setting._1().matches("spark\\.(authenticate|ssl|network\\.crypto).*")) CONF.remove(setting._1());
    }
    Map<String, Object> want = answersOf(startService(), root.resolve("reference"));
    want.forEach((question, answer) -> System.out.println(answer.equals(got.get(question))
        ? "ok   " + question + ": " + answer : "FAIL " + question + ": " + got.get(question) + ", not " + answer));
    return want.equals(got) ? 0 : 1;
  }
}

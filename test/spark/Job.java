// The driver of spark-job.sh. Its argument is the file in which it announces its port.
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.*;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.scheduler.*;
import org.apache.spark.scheduler.cluster.CoarseGrainedSchedulerBackend;
import scala.Tuple2;

public class Job {
  static final int MAPS = 8, ROWS = 25_000, KEYS = 1_000, REDUCES = 6;

  public static class Manager implements ExternalClusterManager {
    public boolean canCreate(String url) { return url.equals("by-hand"); }
    public TaskScheduler createTaskScheduler(SparkContext sc, String url) { return new TaskSchedulerImpl(sc); }
    public SchedulerBackend createSchedulerBackend(SparkContext sc, String url, TaskScheduler s) {
      return new CoarseGrainedSchedulerBackend((TaskSchedulerImpl) s, sc.env().rpcEnv()) {
        @Override public String applicationId() { return System.getProperty("job.app"); }
      };
    }
    public void initialize(TaskScheduler s, SchedulerBackend b) { ((TaskSchedulerImpl) s).initialize(b); }
  }

  static long value(long row) { return row * 0x9E3779B97F4A7C15L; }

  public static void main(String[] a) throws Exception {
    var sc = new JavaSparkContext(new SparkConf().setMaster("by-hand").setAppName("shuffle-check"));
    AtomicLong bytes = new AtomicLong(), blocks = new AtomicLong(), failures = new AtomicLong();
    sc.sc().addSparkListener(new SparkListener() {
      @Override public void onTaskEnd(SparkListenerTaskEnd e) {
        if (!e.taskInfo().successful()) { failures.incrementAndGet(); return; }
        bytes.addAndGet(e.taskMetrics().shuffleReadMetrics().remoteBytesRead());
        blocks.addAndGet(e.taskMetrics().shuffleReadMetrics().remoteBlocksFetched());
      }
    });
    Files.writeString(Path.of(a[0]), sc.getConf().get("spark.driver.port") + "\n");
    // The driver's own block manager is the third.
    for (int i = 0; i < 3000 && sc.sc().getExecutorMemoryStatus().size() < 3; i++) Thread.sleep(50);
    // A barrier stage runs on both executors at once, so both are up before the maps start.
    sc.parallelize(List.of(0, 1), 2).rdd().barrier().mapPartitions(new Same(), false,
        scala.reflect.ClassTag$.MODULE$.apply(Integer.class)).count();

    List<Integer> maps = new ArrayList<>();
    for (int m = 0; m < MAPS; m++) maps.add(m);
    var sums = sc.parallelize(maps, MAPS).flatMapToPair(m -> {
      List<Tuple2<Long, Long>> out = new ArrayList<>();
      for (long r = (long) m * ROWS; r < (m + 1L) * ROWS; r++) out.add(new Tuple2<>(r % KEYS, value(r)));
      return out.iterator();
    }).groupByKey(REDUCES).mapValues(vs -> {
      long sum = 0;
      for (long v : vs) sum += v;
      return sum;
    });
    String pause = System.getenv().getOrDefault("SPARK_JOB_PAUSE", "");
    if (!pause.isEmpty()) {
      sums.first();  // Runs every map, and one reduce.
      pause(sc, Path.of(pause));
    }
    Map<Long, Long> got = sums.collectAsMap();
    Map<Long, Long> want = new HashMap<>();
    for (long r = 0; r < (long) MAPS * ROWS; r++) want.merge(r % KEYS, value(r), Long::sum);
    boolean right = want.equals(new HashMap<>(got));

    if (!System.getenv().getOrDefault("SPARK_JOB_SQL", "").isEmpty()) {
      var rows = org.apache.spark.sql.SparkSession.builder().getOrCreate().range(0, 100_000, 1, MAPS)
          .selectExpr("id % 1000 as k", "id").groupBy("k").sum("id").collectAsList();
      right &= rows.size() == 1000
          && rows.stream().allMatch(r -> r.getLong(1) == 100 * r.getLong(0) + 4_950_000);
    }
    sc.sc().listenerBus().waitUntilEmpty(10_000);
    boolean ok = right && bytes.get() > 0 && failures.get() == 0;
    System.out.println("result=" + (right ? "right" : "WRONG") + " remoteBlocks=" + blocks
        + " remoteBytes=" + bytes + " failedTasks=" + failures);
    sc.stop();
    System.exit(ok ? 0 : 1);
  }

  /** Names the application, an executor and its block server in the file, and waits until the file is removed. */
  static void pause(JavaSparkContext sc, Path file) throws Exception {
    var blocks = sc.env().blockManager();
    Path draft = Path.of(file + ".new");
    var executor = blocks.master().getPeers(blocks.blockManagerId()).head();
    Files.writeString(draft, sc.sc().applicationId() + " " + executor.executorId() + " " + executor.hostPort() + "\n");
    Files.move(draft, file);
    while (Files.exists(file)) Thread.sleep(20);
  }

  @SuppressWarnings("serial")
  static class Same implements scala.Function1<scala.collection.Iterator<Integer>,
      scala.collection.Iterator<Integer>>, java.io.Serializable {
    public scala.collection.Iterator<Integer> apply(scala.collection.Iterator<Integer> i) { return i; }
  }
}

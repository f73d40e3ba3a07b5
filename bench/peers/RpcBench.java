// An echo over Spark's own NettyRpcEnv.
//   serve
//   ask PORT SERVER_PID OUTSTANDING WARMUP_SECONDS SECONDS

import java.util.List;
import java.util.Locale;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.LongAdder;

import org.apache.spark.SecurityManager;
import org.apache.spark.SparkConf;
import org.apache.spark.rpc.RpcAddress;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.rpc.ThreadSafeRpcEndpoint;
import org.apache.spark.util.ThreadUtils;
import scala.Function1;
import scala.Option;
import scala.PartialFunction;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

public final class RpcBench {
  private static final String LOOPBACK = "127.0.0.1";
  private static final String TEXT = "x".repeat(64);
  private static final ClassTag<String> TAG = ClassTag$.MODULE$.apply(String.class);

  private static final LongAdder calls = new LongAdder();
  private static final Queue<Long> latencies = new ConcurrentLinkedQueue<>();
  private static volatile boolean measuring;

  public static void main(String[] args) throws InterruptedException {
    boolean server = args[0].equals("serve");
    var conf = new SparkConf(true);
    var security = new SecurityManager(conf, Option.empty(), SecurityManager.$lessinit$greater$default$3());
    RpcEnv env = RpcEnv.create("bench", LOOPBACK, LOOPBACK, 0, conf, security, 0, !server);
    if (server) {
      serve(env);
      return;
    }
    RpcEndpointRef echo = env.setupEndpointRef(RpcAddress.apply(LOOPBACK, Integer.parseInt(args[1])), "echo");
    int outstanding = Integer.parseInt(args[3]);
    if (outstanding == 1) {
      new Thread(() -> askInTurn(echo)).start();
    } else {
      for (int i = 0; i < outstanding; i++) askAgainAndAgain(echo);
    }
    Thread.sleep(milliseconds(args[4]));
    measure(Long.parseLong(args[2]), milliseconds(args[5]));
    Runtime.getRuntime().halt(0);
  }

  private static void serve(RpcEnv env) {
    env.setupEndpoint("echo", new ThreadSafeRpcEndpoint() {
      @Override
      public RpcEnv rpcEnv() { return env; }

      @Override
      public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext call) {
        return new AbstractPartialFunction<>() {
          @Override
          public boolean isDefinedAt(Object message) { return true; }

          @Override
          @SuppressWarnings("unchecked")
          public <A, B> B applyOrElse(A message, Function1<A, B> otherwise) {
            call.reply(message);
            return (B) BoxedUnit.UNIT;
          }
        };
      }
    });
    System.out.println("PORT " + env.address().port());
    env.awaitTermination();
  }

  private static void askInTurn(RpcEndpointRef echo) {
    while (true) {
      long start = System.nanoTime();
      record(TEXT.equals(echo.askSync(TEXT, TAG)), start);
    }
  }

  private static void askAgainAndAgain(RpcEndpointRef echo) {
    long start = System.nanoTime();
    echo.ask(TEXT, TAG).onComplete(reply -> {
      record(reply.isSuccess() && TEXT.equals(reply.get()), start);
      askAgainAndAgain(echo);
      return null;
    }, ThreadUtils.sameThread());
  }

  private static void record(boolean right, long start) {
    if (!right) {
      System.err.println("an ask failed or got the wrong reply");
      Runtime.getRuntime().halt(1);
    }
    if (!measuring) return;
    calls.increment();
    latencies.add(System.nanoTime() - start);
  }

  private static void measure(long server, long milliseconds) throws InterruptedException {
    long cpuBefore = cpuNanos(server);
    long start = System.nanoTime();
    measuring = true;
    Thread.sleep(milliseconds);
    measuring = false;
    double seconds = (System.nanoTime() - start) / 1e9;
    double cpuMicros = (cpuNanos(server) - cpuBefore) / 1e3;
    List<Long> sorted = latencies.stream().sorted().toList();
    System.out.printf(Locale.ROOT, "rate=%f p50_us=%f p99_us=%f cpu_us=%f%n", calls.sum() / seconds,
        sorted.get(sorted.size() / 2) / 1e3, sorted.get(sorted.size() * 99 / 100) / 1e3, cpuMicros / calls.sum());
  }

  private static long cpuNanos(long server) {
    return List.of(ProcessHandle.current(), ProcessHandle.of(server).orElseThrow()).stream()
        .mapToLong(process -> process.info().totalCpuDuration().orElseThrow().toNanos()).sum();
  }

  private static long milliseconds(String seconds) { return Math.round(Double.parseDouble(seconds) * 1000); }
}

import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.hadoop.hive.thrift.TUGIContainingTransport;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Serves Hive 2's metastore on loopback, which its own launcher cannot do. Argument: PORT. */
public class Metastore2 {
    public static void main(String[] arguments) throws Exception {
        var conf = new HiveConf();
        TxnDbUtil.prepDb(conf);
        var handler = HiveMetaStore.newRetryingHMSHandler("test", conf, false);
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0]));
        var options = new TThreadPoolServer.Args(new TServerSocket(address))
            .processor(new TUGIBasedProcessor<>(handler))
            .transportFactory(new TUGIContainingTransport.Factory());
        new TThreadPoolServer(options).serve();
    }
}

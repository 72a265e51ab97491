import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import org.apache.hadoop.hive.metastore.HiveMetaStore;

/** Creates Hive 4's tables in memory, then runs its metastore. Argument: the schema's script. */
public class Metastore4 {
    public static void main(String[] arguments) throws Throwable {
        String script = Files.readString(Path.of(arguments[0])).replaceAll("--.*", "");
        try (var database = DriverManager.getConnection("jdbc:derby:memory:metastore;create=true")) {
            for (String statement : script.split(";")) {
                if (!statement.isBlank()) {
                    database.createStatement().execute(statement);
                }
            }
        }
        HiveMetaStore.main(new String[0]);
    }
}

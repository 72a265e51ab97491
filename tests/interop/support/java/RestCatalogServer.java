import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executors;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.inmemory.InMemoryCatalog;
import org.apache.iceberg.rest.CatalogHandlers;
import org.apache.iceberg.rest.RESTCatalogProperties.SnapshotMode;
import org.apache.iceberg.rest.RESTSerializers;
import org.apache.iceberg.rest.requests.CreateNamespaceRequest;
import org.apache.iceberg.rest.requests.CreateTableRequest;
import org.apache.iceberg.rest.requests.UpdateTableRequest;
import org.apache.iceberg.rest.responses.ConfigResponse;
import org.apache.iceberg.rest.responses.ErrorResponse;
import org.apache.iceberg.shaded.com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import org.apache.iceberg.shaded.com.fasterxml.jackson.annotation.PropertyAccessor;
import org.apache.iceberg.shaded.com.fasterxml.jackson.databind.DeserializationFeature;
import org.apache.iceberg.shaded.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.iceberg.shaded.com.fasterxml.jackson.databind.PropertyNamingStrategies;

/** Serves Iceberg's own request handlers, and so its commit rules, on loopback. Argument: PORT. */
public class RestCatalogServer {
    private static final Map<String, Integer> STATUSES = Map.of(
        "NoSuchTableException", 404,
        "NoSuchNamespaceException", 404,
        "AlreadyExistsException", 409,
        "CommitFailedException", 409,
        "IllegalArgumentException", 400,
        "ValidationException", 400);

    private final InMemoryCatalog catalog = new InMemoryCatalog();
    private final ObjectMapper json = new ObjectMapper()
        .setVisibility(PropertyAccessor.FIELD, Visibility.ANY)
        .configure(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES, false)
        .setPropertyNamingStrategy(PropertyNamingStrategies.KEBAB_CASE);

    public static void main(String[] arguments) throws IOException {
        System.setProperty("sun.net.httpserver.nodelay", "true");
        var self = new RestCatalogServer();
        self.catalog.initialize("rest", Map.of());
        RESTSerializers.registerAll(self.json);
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0]));
        var server = HttpServer.create(address, 0);
        server.createContext("/v1/", self::serve);
        server.setExecutor(Executors.newCachedThreadPool());
        server.start();
    }

    private void serve(HttpExchange exchange) throws IOException {
        int status = 200;
        Object reply;
        try {
            reply = route(exchange);
        } catch (IOException | RuntimeException problem) {
            String type = problem.getClass().getSimpleName();
            status = STATUSES.getOrDefault(type, 500);
            reply = ErrorResponse.builder()
                .responseCode(status).withType(type).withMessage("" + problem.getMessage()).build();
        }
        byte[] body = json.writeValueAsBytes(reply);
        exchange.sendResponseHeaders(status, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }

    private Object route(HttpExchange exchange) throws IOException {
        String[] path = exchange.getRequestURI().getRawPath().substring("/v1/".length()).split("/");
        Map<String, String> query = query(exchange);
        String token = query.get("pageToken");
        String size = query.getOrDefault("pageSize", "1000000");
        var body = exchange.getRequestBody();
        Namespace namespace = namespace(path.length > 1 ? decode(path[1]) : query.get("parent"));
        var table = path.length == 4 ? TableIdentifier.of(namespace, decode(path[3])) : null;

        return switch (exchange.getRequestMethod() + " " + path[0] + " " + path.length) {
            case "GET config 1" -> ConfigResponse.builder().build();
            case "GET namespaces 1" -> CatalogHandlers.listNamespaces(catalog, namespace, token, size);
            case "POST namespaces 1" -> CatalogHandlers.createNamespace(
                catalog, json.readValue(body, CreateNamespaceRequest.class));
            case "GET namespaces 3" -> CatalogHandlers.listTables(catalog, namespace, token, size);
            case "POST namespaces 3" -> CatalogHandlers.createTable(
                catalog, namespace, json.readValue(body, CreateTableRequest.class));
            case "GET namespaces 4" -> CatalogHandlers.loadTable(catalog, table, SnapshotMode.ALL);
            case "POST namespaces 4" -> CatalogHandlers.updateTable(
                catalog, table, json.readValue(body, UpdateTableRequest.class));
            default -> throw new IllegalArgumentException("no such route");
        };
    }

    private static Map<String, String> query(HttpExchange exchange) {
        var result = new HashMap<String, String>();
        String query = exchange.getRequestURI().getRawQuery();
        for (String pair : query == null ? new String[0] : query.split("&")) {
            String[] parts = pair.split("=", 2);
            result.put(parts[0], decode(parts[1]));
        }
        return result;
    }

    private static Namespace namespace(String text) {
        return text == null ? Namespace.empty() : Namespace.of(text.split("\u001f"));
    }

    private static String decode(String text) {
        return URLDecoder.decode(text, StandardCharsets.UTF_8);
    }
}

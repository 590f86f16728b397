import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.ByteArrayOutputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Map;
import java.util.UUID;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends one small session to Causelog through Kafka, and prints its id. */
public class Agent implements AutoCloseable {
  private final String session = UUID.randomUUID().toString();
  private final String producerId = UUID.randomUUID().toString();
  private final String topic;
  private final int schemaId;
  private final Schema schema;
  private final KafkaProducer<String, byte[]> kafka;
  private long seq = 0;

  public static void main(String[] args) throws Exception {
    try (var agent = new Agent()) {
      agent.send("session.started", Map.of("name", "Plan a trip to Lisbon"));
      agent.send("task.started", Map.of("step_id", "task-1", "name", "Check the weather"));
      agent.send("llm.started",
          Map.of("step_id", "llm-1", "parent_step_id", "task-1", "model_requested", "gpt-4o", "input", "What next?"));
      agent.send("llm.ended",
          Map.of("step_id", "llm-1", "output", "Get the forecast", "input_tokens", 12L, "output_tokens", 5L));
      agent.send("tool.started",
          Map.of("step_id", "tool-1", "parent_step_id", "task-1", "name", "forecast", "input", "Lisbon"));
      agent.send("tool.ended", Map.of("step_id", "tool-1", "output", "Sunny"));
      agent.send("task.ended", Map.of("step_id", "task-1"));
      agent.send("session.ended", Map.of());
      System.out.println(agent.session);
    }
  }

  Agent() throws Exception {
    var where = get(HttpRequest.newBuilder(URI.create(System.getenv("CAUSELOG_URL") + "/api/v1/connect"))
        .header("Authorization", "Bearer " + System.getenv("CAUSELOG_API_KEY")));
    if (!where.hasNonNull("topic")) throw new IllegalStateException("This Causelog runs embedded and has no Kafka");
    topic = where.get("topic").asText();
    var latest = get(HttpRequest.newBuilder(
        URI.create(where.get("registry_url").asText() + "/subjects/" + topic + "-value/versions/latest")));
    schemaId = latest.get("id").asInt();
    schema = new Schema.Parser().parse(latest.get("schema").asText());
    var brokers = new ArrayList<String>();
    where.get("kafka_brokers").forEach(broker -> brokers.add(broker.asText()));
    kafka = new KafkaProducer<>(
        Map.of("bootstrap.servers", brokers, "acks", "all"), new StringSerializer(), new ByteArraySerializer());
  }

  void send(String type, Map<String, Object> fields) throws Exception {
    var event = new GenericRecordBuilder(schema)
        .set("event_id", UUID.randomUUID().toString())
        .set("session_id", session)
        .set("event_type", type)
        .set("timestamp", ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now()))
        .set("producer_id", producerId)
        .set("seq", seq++);
    fields.forEach(event::set);

    // Confluent's wire format: a zero, the schema's id, and the Avro.
    var value = new ByteArrayOutputStream();
    value.write(ByteBuffer.allocate(5).put((byte) 0).putInt(schemaId).array());
    new GenericDatumWriter<>(schema).write(event.build(), EncoderFactory.get().directBinaryEncoder(value, null));
    kafka.send(new ProducerRecord<>(topic, session, value.toByteArray())).get();
  }

  @Override
  public void close() {
    kafka.close();
  }

  private static JsonNode get(HttpRequest.Builder request) throws Exception {
    var response = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build()
        .send(request.build(), HttpResponse.BodyHandlers.ofString());
    if (response.statusCode() != 200) {
      throw new IllegalStateException(response.uri() + " answered " + response.statusCode());
    }
    return new ObjectMapper().readTree(response.body());
  }
}

// Sends one small session to Causelog through Kafka, and prints its id.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// Event has the fields that this agent uses. The others take the schema's defaults.
type Event struct {
	EventID      string     `avro:"event_id"`
	SessionID    string     `avro:"session_id"`
	Type         string     `avro:"event_type"`
	Timestamp    *time.Time `avro:"timestamp"`
	ProducerID   *string    `avro:"producer_id"`
	Seq          *int64     `avro:"seq"`
	StepID       *string    `avro:"step_id"`
	ParentStepID *string    `avro:"parent_step_id"`
	Name         *string    `avro:"name"`
	Input        *string    `avro:"input"`
	Output       *string    `avro:"output"`
	Model        *string    `avro:"model_requested"`
	InputTokens  *int64     `avro:"input_tokens"`
	OutputTokens *int64     `avro:"output_tokens"`
}

type addresses struct {
	Brokers  []string `json:"kafka_brokers"`
	Registry string   `json:"registry_url"`
	Topic    string   `json:"topic"`
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	where := connect(ctx)
	registry := must(sr.NewClient(sr.URLs(where.Registry)))
	latest := must(registry.SchemaByVersion(ctx, where.Topic+"-value", -1))
	schema := must(avro.Parse(latest.Schema.Schema))
	// franz-go waits for all replicas by default.
	kafka := must(kgo.NewClient(kgo.SeedBrokers(where.Brokers...), kgo.DefaultProduceTopic(where.Topic)))
	defer kafka.Close()

	session, producer, seq := rand.Text(), rand.Text(), int64(0)
	send := func(event Event) {
		event.EventID, event.SessionID, event.Timestamp = rand.Text(), session, ptr(time.Now())
		event.ProducerID, event.Seq = &producer, ptr(seq)
		seq++
		header := must(new(sr.ConfluentHeader).AppendEncode(nil, latest.ID, nil))
		record := &kgo.Record{Key: []byte(session), Value: append(header, must(avro.Marshal(schema, event))...)}
		must(kafka.ProduceSync(ctx, record).First())
	}

	task, call, tool := ptr("task-1"), ptr("llm-1"), ptr("tool-1")
	send(Event{Type: "session.started", Name: ptr("Plan a trip to Lisbon")})
	send(Event{Type: "task.started", StepID: task, Name: ptr("Check the weather")})
	send(Event{Type: "llm.started", StepID: call, ParentStepID: task, Model: ptr("gpt-4o"), Input: ptr("What next?")})
	send(Event{Type: "llm.ended", StepID: call, Output: ptr("Get the forecast"), InputTokens: ptr[int64](12), OutputTokens: ptr[int64](5)})
	send(Event{Type: "tool.started", StepID: tool, ParentStepID: task, Name: ptr("forecast"), Input: ptr("Lisbon")})
	send(Event{Type: "tool.ended", StepID: tool, Output: ptr("Sunny")})
	send(Event{Type: "task.ended", StepID: task})
	send(Event{Type: "session.ended"})
	fmt.Println(session)
}

// connect asks Causelog where the project's topic is.
func connect(ctx context.Context) (where addresses) {
	request := must(http.NewRequestWithContext(ctx, "GET", os.Getenv("CAUSELOG_URL")+"/api/v1/connect", nil))
	request.Header.Set("Authorization", "Bearer "+os.Getenv("CAUSELOG_API_KEY"))
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		log.Fatalf("Causelog answered %s", response.Status)
	}
	if err := json.NewDecoder(response.Body).Decode(&where); err != nil {
		log.Fatal(err)
	}
	if where.Topic == "" {
		log.Fatal("This Causelog runs embedded and has no Kafka")
	}
	return where
}

func ptr[T any](value T) *T { return &value }

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

//go:build unix

package test

import (
	"context"
	"encoding/hex"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/holdfast-mcp/holdfast/internal/store/storetest"
	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

const (
	clientTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	clientSpan  = "00f067aa0ba902b7"
	traceparent = "00-" + clientTrace + "-" + clientSpan + "-01"
)

// A collector is the OTLP trace service.
type collector struct {
	otlp.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []*trace.Span
}

func (c *collector) Export(_ context.Context, request *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
	return &otlp.ExportTraceServiceResponse{}, nil
}

func (c *collector) received() []*trace.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// collect points the world's gateways at a new collector.
func collect(w *rig.World, protocol string) *collector {
	c := &collector{}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	w.Env = append(w.Env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol, "OTEL_BSP_SCHEDULE_DELAY=10")
	if protocol == "grpc" {
		server := grpc.NewServer()
		otlp.RegisterTraceServiceServer(server, c)
		go server.Serve(listener) //nolint:errcheck // it ends with the test
		w.Cleanup(server.Stop)
		return c
	}
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request otlp.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err == nil && r.URL.Path == "/v1/traces" && proto.Unmarshal(body, &request) == nil {
			_, _ = c.Export(r.Context(), &request)
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends with the test
	w.Cleanup(func() { server.Close() })
	return c
}

// onlySpan stops the gateway, which sends what it still has, and returns the one span that there must be: a child of the client's.
func (c *collector) onlySpan(w *rig.World, g *rig.Gateway) *trace.Span {
	w.Helper()
	w.Eventually("a span arrives", func() bool { return len(c.received()) > 0 })
	g.Signal(syscall.SIGTERM)
	g.Wait()
	spans := c.received()
	if len(spans) != 1 || hex.EncodeToString(spans[0].TraceId) != clientTrace || hex.EncodeToString(spans[0].ParentSpanId) != clientSpan {
		w.Fatalf("the spans are %v", spans)
	}
	return spans[0]
}

func wantAttributes(w *rig.World, span *trace.Span, want map[string]string) {
	w.Helper()
	got := map[string]string{}
	for _, attribute := range span.Attributes {
		got[attribute.Key] = attribute.Value.GetStringValue()
	}
	for key, value := range want {
		if got[key] != value {
			w.Errorf("%s is %q, want %q", key, got[key], value)
		}
	}
}

func TestATraceRunsFromClientToServer(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			w := rig.New(t)
			spans := collect(w, protocol)
			g := w.OpenOne(w.Server(testserver.Script{}))
			c := w.Connect(g.URL)
			c.Call("echo", nil, rig.Object{"traceparent": "00-" + clientTrace + "-" + clientSpan + "-00"}) // not sampled
			c.Header.Set("Traceparent", traceparent)
			c.Header.Set("Tracestate", "vendor=1")
			sent := c.Call("inspect", nil).Text()

			span := spans.onlySpan(w, g)
			w.WantIn(sent, "00-"+clientTrace+"-"+hex.EncodeToString(span.SpanId)+"-01", "vendor=1")
			w.WantIn(span.Name, "tools/call inspect")
			wantAttributes(w, span, map[string]string{"mcp.method.name": "tools/call", "gen_ai.tool.name": "inspect", "holdfast.server": "s", "error.type": ""})
			w.WantIn(readFile(w, w.Path("state/audit.jsonl")), clientTrace)
		})
	}
}

func TestAResumedCallIsOneSpan(t *testing.T) {
	w := rig.New(t)
	spans := collect(w, "http/protobuf")
	g := w.OpenOne(w.Server(testserver.Script{}))
	c := w.Connect(g.URL)
	c.Header.Set("Traceparent", traceparent)
	w.WantText(c.Resume(abandonCall(w, c, "effect", rig.Object{"key": "pay", "ms": 1000, "steps": 10})), "done pay")
	awaitMetric(w, g, 1, "holdfast_resumes_total")
	awaitMetric(w, g, 1, "holdfast_calls_total")
	wantAttributes(w, spans.onlySpan(w, g), map[string]string{"holdfast.outcome": "ok"})
}

func TestACallThatIsTakenOverIsOneSpan(t *testing.T) {
	w := rig.New(t)
	spans := collect(w, "http/protobuf")
	w.Configure(oneServer(w))
	nats := storetest.StartNATS(t, 1)
	var replicas []*rig.Gateway
	for n := range 2 {
		w.Env = append(w.Env, "HOLDFAST_STATE_DIR="+w.Path("replica"+strconv.Itoa(n)))
		replicas = append(replicas, w.Serve("--no-auth", "--nats", nats.URL()))
	}
	first, heir := replicas[0], replicas[1]
	c := w.Connect(first.URL)
	c.Header.Set("Traceparent", traceparent)
	event := abandonCall(w, c, "s__effect", rig.Object{"key": "pay", "ms": 600_000, "steps": 6000})
	w.Await(testserver.Effect, "pay")

	killed := uint64(time.Now().UnixNano())
	first.Kill()
	w.WantOutcome(c.At(heir.URL).Resume(event), "unknown")
	awaitMetric(w, heir, 1, "holdfast_takeovers_total")
	span := spans.onlySpan(w, heir)
	wantAttributes(w, span, map[string]string{"error.type": "unknown"})
	if span.StartTimeUnixNano > killed || span.EndTimeUnixNano < killed || span.Status.GetCode() != trace.Status_STATUS_CODE_ERROR {
		t.Errorf("the span does not tell the whole call: %v", span)
	}
}

func TestASilentCollectorHoldsUpNoCall(t *testing.T) {
	w := rig.New(t)
	asked, released := make(chan struct{}), make(chan struct{})
	noteAsked := sync.OnceFunc(func() { close(asked) })
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		noteAsked()
		<-released
	}))
	defer silent.Close()
	defer close(released)
	w.Env = append(w.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+silent.URL, "OTEL_EXPORTER_OTLP_TIMEOUT=3600000", "OTEL_BSP_EXPORT_TIMEOUT=3600000",
		"OTEL_BSP_SCHEDULE_DELAY=1", "OTEL_BSP_MAX_QUEUE_SIZE=4", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=2")
	g := w.OpenOne(w.Server(testserver.Script{}))
	c := w.Connect(g.URL)
	wantEcho(w, c, "echo")
	<-asked
	for range 50 { // many times its queue
		wantEcho(w, c, "echo")
	}
	g.Signal(syscall.SIGTERM)
	if status := g.Wait(); status != 0 {
		t.Fatalf("holdfast ended with status %d", status)
	}
}

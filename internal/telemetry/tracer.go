package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/holdfast-mcp/holdfast/gateway"
)

const scope = "github.com/holdfast-mcp/holdfast"

// A tracer makes one span for each tool call. The call may end on another replica than it began on,
// so the span is only named at the start, and is made at the end from what the call has stored.
type tracer struct {
	namer    trace.Tracer // picks ids, and samples as OTEL_TRACES_SAMPLER says
	maker    trace.Tracer
	provider *sdk.TracerProvider // the maker's
}

// newTracer returns nil, on which the methods do nothing, unless the environment names a collector.
func newTracer(ctx context.Context, version string, log *slog.Logger) (*tracer, error) {
	if !tracesWanted() {
		return nil, nil //nolint:nilnil // see above
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("traces could not be exported", "error", err) }))
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, err
	}
	self, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "holdfast"), attribute.String("service.version", version)), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(self), sdk.WithSampler(sdk.AlwaysSample()), sdk.WithIDGenerator(givenIDs{}))
	return &tracer{namer: sdk.NewTracerProvider().Tracer(scope), maker: provider.Tracer(scope), provider: provider}, nil
}

func tracesWanted() bool {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return false
	}
	return otlpSetting("ENDPOINT") != "" || os.Getenv("OTEL_TRACES_EXPORTER") != ""
}

func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func newExporter(ctx context.Context) (sdk.SpanExporter, error) {
	switch exporter, protocol := cmp.Or(os.Getenv("OTEL_TRACES_EXPORTER"), "otlp"), otlpSetting("PROTOCOL"); {
	case exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; use otlp or none", exporter)
	case protocol == "grpc":
		return otlptracegrpc.New(ctx)
	default:
		return otlptracehttp.New(ctx)
	}
}

func (t *tracer) begin(call *gateway.Call) {
	if t == nil {
		return
	}
	ctx, _ := t.namer.Start(traced(call.CallerTrace, call.TraceState), "") //nolint:spancheck // only its name is wanted
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	call.TraceParent, call.TraceState = carrier["traceparent"], carrier["tracestate"]
}

// end follows the MCP semantic conventions.
func (t *tracer) end(call *gateway.Call, ending gateway.Ending, now time.Time) {
	if t == nil || call.TraceParent == call.CallerTrace { // or it began on a replica that does not trace
		return
	}
	named := trace.SpanContextFromContext(traced(call.TraceParent, ""))
	if !named.IsSampled() {
		return
	}
	ctx := context.WithValue(traced(call.CallerTrace, call.TraceState), givenIDs{}, named)
	_, span := t.maker.Start(ctx, "tools/call "+label(call.Tool), trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(call.Started),
		trace.WithAttributes(
			attribute.String("mcp.method.name", "tools/call"),
			attribute.String("mcp.protocol.version", call.Revision),
			attribute.String("gen_ai.operation.name", "execute_tool"),
			attribute.String("gen_ai.tool.name", label(call.Tool)),
			attribute.String("holdfast.server", label(call.Server)),
			attribute.String("holdfast.outcome", ending.Outcome),
		))
	defer span.End(trace.WithTimestamp(now))
	switch failure := ending.Outcome; failure {
	case "ok", "input_required", "cancelled":
	case "error":
		failure = strconv.Itoa(ending.Reply.Err().Code)
		span.SetAttributes(attribute.String("rpc.response.status_code", failure))
		fallthrough
	default:
		span.SetAttributes(attribute.String("error.type", failure))
		span.SetStatus(codes.Error, "")
	}
}

func (t *tracer) close(ctx context.Context) error {
	if t == nil {
		return nil
	}
	return t.provider.Shutdown(ctx)
}

func traced(parent, state string) context.Context {
	return propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": parent, "tracestate": state})
}

// givenIDs gives a span the ids that its context has under this same key.
type givenIDs struct{}

func (givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	named, _ := ctx.Value(givenIDs{}).(trace.SpanContext)
	return named.TraceID(), named.SpanID()
}

func (g givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}

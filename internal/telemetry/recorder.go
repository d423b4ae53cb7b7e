package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A Recorder is the gateway's [gateway.Observer].
type Recorder struct {
	metrics *metrics
	tracer  *tracer // nil unless OTEL_* asks for traces
	audit   *audit
	recent  *recent
	detail  atomic.Pointer[Detail]
}

// Detail says what the audit log holds beyond who called what.
type Detail struct{ Arguments, Results bool }

// New returns a recorder that writes its audit log at path, and starts from the calls that are in it. Close it.
func New(ctx context.Context, path, version string, log *slog.Logger) (*Recorder, error) {
	tracer, err := newTracer(ctx, version, log)
	if err != nil {
		return nil, err
	}
	r := &Recorder{metrics: newMetrics(), tracer: tracer, recent: &recent{history: history(path)}}
	r.audit = newAudit(path, func(lines int, err error) {
		r.metrics.auditDropped.Add(float64(lines))
		log.Error("lines of the audit log were lost", "lines", lines, "error", err)
	})
	r.SetDetail(Detail{})
	return r, nil
}

// SetDetail applies to the calls that end from now on.
func (r *Recorder) SetDetail(d Detail) { r.detail.Store(&d) }

// Close writes what is still queued, as far as it can before ctx ends.
func (r *Recorder) Close(ctx context.Context) error {
	return errors.Join(r.audit.close(ctx), r.tracer.close(ctx))
}

// Metrics serves the Prometheus metrics, those of g's present state too.
func (r *Recorder) Metrics(g *gateway.Gateway) http.Handler { return r.metrics.handler(g) }

// Recent returns the latest calls that ended after a time and that keep accepts, oldest first. No two
// have the same time. Those whose outcome is unknown are kept longest. keep must not block.
func (r *Recorder) Recent(after time.Time, keep func(*Record) bool) []Record {
	return r.recent.list(after, keep)
}

// CallStarted implements [gateway.Observer].
func (r *Recorder) CallStarted(call *gateway.Call) { r.tracer.begin(call) }

// CallEnded implements [gateway.Observer].
func (r *Recorder) CallEnded(call *gateway.Call, ending gateway.Ending) {
	now := time.Now()
	took := now.Sub(call.Started)
	r.metrics.countCall(call, ending.Outcome, took)
	r.tracer.end(call, ending, now)

	line := line{Record: recordOf("call", call, now)}
	line.Outcome, line.DurationMs = ending.Outcome, float64(took.Microseconds())/1000
	line.Cause = causeOf(ending)
	r.recent.add(&line.Record)
	line.Cause = ownWords(line.Cause)
	detail := r.detail.Load()
	if detail.Arguments {
		line.Arguments = call.Arguments.Clone()
	}
	if detail.Results && ending.Reply != nil {
		line.Result = ending.Reply.RawBody()
	}
	r.audit.write(&line)
}

// Happened implements [gateway.Observer].
func (r *Recorder) Happened(incident gateway.Incident) {
	r.metrics.countIncident(incident)
	kind, outcome := "decision", incident.Detail
	if incident.Kind == gateway.Denied {
		kind, outcome = "denial", "not_sent"
	} else if incident.Kind != gateway.Decided {
		return
	}
	now := time.Now()
	line := line{Record: recordOf(kind, incident.Call, now), By: incident.By, Reason: incident.Reason}
	line.Outcome, line.DurationMs = outcome, float64(now.Sub(incident.Call.Started).Microseconds())/1000
	if r.detail.Load().Arguments {
		line.Arguments = incident.Call.Arguments.Clone()
	}
	r.audit.write(&line)
}

// ServerChanged implements [gateway.Observer].
func (r *Recorder) ServerChanged(event pool.Event) { r.metrics.countRestart(event) }

// RestartSkipped implements [gateway.Observer].
func (r *Recorder) RestartSkipped(event pool.Event) {
	r.metrics.restarts.WithLabelValues(event.Transport, "skipped", string(event.Reason)).Inc()
}

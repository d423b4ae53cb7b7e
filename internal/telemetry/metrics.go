package telemetry

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/pool"
)

// Labels are only ever the names of tools that exist. A server could still invent them for ever, so past mostSeries they become overflow.
const (
	mostSeries   = 20_000
	longestLabel = 128
	overflow     = "(other)"
	unlisted     = "(unlisted)"
)

type metrics struct {
	registry *prometheus.Registry

	calls                                            *prometheus.CounterVec
	latency                                          *prometheus.HistogramVec
	restarts, refusals, approvals                    *prometheus.CounterVec
	resumes, lagged, takeovers, denied, auditDropped prometheus.Counter

	mu     sync.RWMutex
	series map[seriesKey]series
}

type seriesKey struct{ server, tool, outcome string }

type series struct {
	calls   prometheus.Counter
	latency prometheus.Observer
}

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), series: map[seriesKey]series{}}
	factory := promauto.With(m.registry)
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: "holdfast_" + name + "_total", Help: help}, labels)
	}
	m.calls = counters("calls", "Tool calls that have ended.", "server", "tool", "outcome")
	m.restarts = counters("restarts", "Attempts to bring a server back. Only skipped ones have a reason.", "transport", "result", "reason")
	m.refusals = counters("refusals", "Requests that were past a limit.", "limit")
	m.approvals = counters("approvals", "Held calls that were decided.", "verdict")
	m.resumes = counters("resumes", "Streams that clients asked to resume.").WithLabelValues()
	m.lagged = counters("lagged_events", "Notifications that slow readers lost.").WithLabelValues()
	m.takeovers = counters("takeovers", "Calls taken over from a dead replica.").WithLabelValues()
	m.denied = counters("denied_calls", "Tool calls that were malformed, or whose tool is unknown or hidden.").WithLabelValues()
	m.auditDropped = counters("audit_dropped", "Lines that could not be written to the audit log.").WithLabelValues()
	m.latency = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name: "holdfast_call_duration_seconds", Help: "How long tool calls took.",
		Buckets: []float64{.001, .005, .025, .1, .25, 1, 2.5, 10, 30, 120, 600, 1800},
	}, []string{"server"})
	return m
}

func (m *metrics) handler(g *gateway.Gateway) http.Handler {
	present := prometheus.NewRegistry()
	present.MustRegister(state{g}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(prometheus.Gatherers{m.registry, present}, promhttp.HandlerOpts{})
}

func (m *metrics) countCall(call *gateway.Call, outcome string, took time.Duration) {
	key := seriesKey{call.Server, call.Tool, outcome}
	if call.Unlisted {
		key.tool = unlisted
	}
	m.mu.RLock()
	s, ok := m.series[key]
	m.mu.RUnlock()
	if !ok {
		s = m.addSeries(key)
	}
	s.calls.Inc()
	s.latency.Observe(took.Seconds())
}

func (m *metrics) addSeries(key seriesKey) series {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.series) >= mostSeries {
		key.server, key.tool = overflow, overflow
	}
	server := label(key.server)
	// A rise from nothing is invisible to rate(), and the first unknown is the one to be woken for.
	m.calls.WithLabelValues(server, label(key.tool), "unknown")
	s := series{m.calls.WithLabelValues(server, label(key.tool), key.outcome), m.latency.WithLabelValues(server)}
	m.series[key] = s
	return s
}

func label(name string) string { return strings.ToValidUTF8(name[:min(len(name), longestLabel)], "?") }

func (m *metrics) countIncident(incident gateway.Incident) {
	switch incident.Kind {
	case gateway.Refused:
		m.refusals.WithLabelValues(incident.Detail).Inc()
	case gateway.Decided:
		m.approvals.WithLabelValues(incident.Detail).Inc()
	case gateway.Resumed:
		m.resumes.Inc()
	case gateway.TakenOver:
		m.takeovers.Inc()
	case gateway.Lagged:
		m.lagged.Add(float64(incident.Count))
	case gateway.Denied:
		m.denied.Inc()
	}
}

// countRestart counts an attempt when it is over.
func (m *metrics) countRestart(event pool.Event) {
	results := map[pool.Reason][]string{
		pool.ReasonRestarted:     {"attempted", "succeeded"},
		pool.ReasonAttemptFailed: {"attempted"},
		pool.ReasonExhausted:     {"attempted", "exhausted"},
	}
	if event.Reason == pool.ReasonRestarted && event.State != pool.StateReady {
		return
	}
	for _, result := range results[event.Reason] {
		m.restarts.WithLabelValues(event.Transport, result, "").Inc()
	}
}

// state reads the gateway's gauges at each scrape.
type state struct{ g *gateway.Gateway }

var (
	sessionsDesc    = prometheus.NewDesc("holdfast_sessions", "Open HTTP sessions, on all replicas.", nil, nil)
	readyDesc       = prometheus.NewDesc("holdfast_ready", "1 if /readyz says so.", nil, nil)
	connectionsDesc = prometheus.NewDesc("holdfast_connections", "Connections to servers, by state.", []string{"server", "state"}, nil)
)

func (state) Describe(out chan<- *prometheus.Desc) {
	out <- sessionsDesc
	out <- readyDesc
	out <- connectionsDesc
}

func (s state) Collect(out chan<- prometheus.Metric) {
	ready := 0.0
	if s.g.Ready() == nil {
		ready = 1
	}
	out <- prometheus.MustNewConstMetric(readyDesc, prometheus.GaugeValue, ready)
	out <- prometheus.MustNewConstMetric(sessionsDesc, prometheus.GaugeValue, float64(s.g.Sessions()))
	counts := map[[2]string]float64{}
	for _, status := range s.g.Pool().Status() {
		counts[[2]string{label(status.Name), string(status.State)}]++
	}
	for labels, n := range counts {
		out <- prometheus.MustNewConstMetric(connectionsDesc, prometheus.GaugeValue, n, labels[:]...)
	}
}

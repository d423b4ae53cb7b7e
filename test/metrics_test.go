package test

import (
	"encoding/json/v2"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func getAs(w *rig.World, token, url string) (status int, body string) {
	w.Helper()
	request, err := http.NewRequestWithContext(w.Context(), http.MethodGet, url, nil)
	w.Must(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	w.Must(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	w.Must(err)
	return response.StatusCode, string(data)
}

// scrape reads /metrics with Prometheus's own parser.
func scrape(w *rig.World, g *rig.Gateway) (page string, families map[string]*dto.MetricFamily) {
	w.Helper()
	_, page = getAs(w, operatorToken, g.Base+"/metrics")
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	w.Must(err)
	return page, families
}

// awaitMetric waits until the samples that have all the labels, given as NAME=VALUE, add up to want.
func awaitMetric(w *rig.World, g *rig.Gateway, want float64, name string, labels ...string) {
	w.Helper()
	w.Eventually(fmt.Sprint(name, labels, " is ", want), func() bool {
		_, families := scrape(w, g)
		sum := 0.0
		for _, sample := range families[name].GetMetric() {
			missing := len(labels)
			for _, label := range sample.Label {
				if slices.Contains(labels, label.GetName()+"="+label.GetValue()) {
					missing--
				}
			}
			if missing == 0 {
				sum += sample.GetCounter().GetValue() + sample.GetGauge().GetValue() + float64(sample.GetHistogram().GetSampleCount())
			}
		}
		return sum == want
	})
}

func TestMetricsCountOutcomesAndRestarts(t *testing.T) {
	w := rig.New(t)
	const odd = `a "tool" \ {x="y"} 1`
	g := w.OpenOne(w.Server(testserver.Script{FailWhile: w.Path("broken"), ExtraTools: []string{odd}}))
	c := w.Connect(g.URL)
	w.WantOutcome(c.Call("effect", rig.Object{"key": "pay", "drop": true}), "unknown")
	wantEcho(w, c, "echo")
	c.Call("refuse", rig.Object{"key": "no"})
	c.Call("verbatim", rig.Object{"text": `{"content":[],"isError":true}`})
	c.Call(odd, nil)
	for tool, outcome := range map[string]string{"effect": "unknown", "echo": "ok", "refuse": "error", "verbatim": "tool_error", odd: "ok"} {
		awaitMetric(w, g, 1, "holdfast_calls_total", "server=s", "tool="+tool, "outcome="+outcome)
	}
	awaitMetric(w, g, 5, "holdfast_call_duration_seconds", "server=s")
	awaitMetric(w, g, 1, "holdfast_restarts_total", "transport=stdio", "result=attempted")
	awaitMetric(w, g, 1, "holdfast_restarts_total", "transport=stdio", "result=succeeded")
	awaitMetric(w, g, 1, "holdfast_sessions")

	w.Write("broken", "")
	w.KillServers()
	awaitMetric(w, g, 1, "holdfast_connections", "server=s", "state=parked")
	awaitMetric(w, g, 1, "holdfast_restarts_total", "result=exhausted")
	awaitMetric(w, g, 4, "holdfast_restarts_total", "result=attempted")
	w.WantOutcome(c.Call("echo", nil), "not_sent")
	awaitMetric(w, g, 1, "holdfast_calls_total", "tool=echo", "outcome=not_sent")
}

func TestMetricsCountARestartThatADisableCutShort(t *testing.T) {
	w := rig.New(t)
	g := w.OpenOne(w.Server(testserver.Script{FailWhile: w.Path("broken")}))
	wantEcho(w, w.Connect(g.URL), "echo")
	w.Write("broken", "")
	w.KillServers()
	awaitMetric(w, g, 1, "holdfast_connections", "state=restarting")
	w.Run("disable", "s")
	awaitMetric(w, g, 1, "holdfast_restarts_total", "transport=stdio", "result=skipped", "reason=disabled")
}

func TestNoClientCanInventALabel(t *testing.T) {
	w := rig.New(t)
	g := w.Open(rig.Object{"mcpServers": rig.Object{
		"up":   w.Server(testserver.Script{}),
		"down": w.Server(testserver.Script{FailWhile: w.Write("broken", "")}), // its tools are never known
		"off":  w.Server(testserver.Script{}, rig.Object{"disabled": true}),
	}})
	for era, speak := range rig.Eras {
		c := w.Connect(g.URL, speak)
		for _, name := range []string{"up__invented", "down__invented", "off__invented", "invented__echo", "invented"} {
			c.Call(name, nil)
			c.Call(name, nil, underKey(era+name))
		}
	}
	if page, _ := scrape(w, g); strings.Contains(page, "invented") {
		t.Fatalf("the metrics are:\n%s", page)
	}
}

func TestMetricsAreForAdmins(t *testing.T) {
	w := rig.New(t)
	g := serveOperated(w, nil)
	for token, want := range map[string]int{operatorToken: http.StatusOK, callerToken: http.StatusForbidden, "": http.StatusUnauthorized} {
		if status, _ := getAs(w, token, g.Base+"/metrics"); status != want {
			t.Errorf("the token %q got %d, want %d", token, status, want)
		}
	}
}

const monitoring = "../deploy/monitoring/"

func TestAlertsAndPanelsNameMetricsThatExist(t *testing.T) {
	w := rig.New(t)
	g := serveOperated(w, rig.Object{"limits": rig.Object{"sessions": 1}})
	c := w.Connect(g.URL, rig.Bearer(callerToken))
	c.Call("s__effect", rig.Object{"key": "pay", "drop": true})
	held := c.Go("s__lookup", rig.Object{"key": "held"})
	w.Run("approve", awaitTicket(w))
	w.WantText(<-held, "done held")
	w.NewClient(g.URL, rig.Bearer(callerToken)).Request("initialize", rig.Object{
		"protocolVersion": rig.SessionRevision, "capabilities": rig.Object{}, "clientInfo": rig.Object{"name": "one too many", "version": "1"},
	})
	awaitMetric(w, g, 1, "holdfast_refusals_total", "limit=sessions")
	awaitMetric(w, g, 1, "holdfast_approvals_total", "verdict=approved")

	page, families := scrape(w, g)
	names := regexp.MustCompile(`\b(holdfast|process|go)_[a-z_]+`)
	for _, file := range []string{monitoring + "alerts.yaml", monitoring + "grafana.json", "../docs/operations.md"} {
		for _, name := range names.FindAllString(readFile(w, file), -1) {
			if families[strings.TrimSuffix(name, "_bucket")] == nil {
				t.Errorf("%s names %s, which /metrics lacks", file, name)
			}
		}
	}
	promtool(w, page, "check", "metrics")
}

func promtool(w *rig.World, stdin string, args ...string) {
	w.Helper()
	cmd := w.Program(append([]string{w.Need("promtool")}, args...)...)
	cmd.Dir, cmd.Stdin = monitoring, strings.NewReader(stdin)
	if stdout, stderr, err := w.Finish(cmd); err != nil {
		w.Fatalf("promtool %v: %v\n%s%s", args, err, stdout, stderr)
	}
}

func TestPromtoolAcceptsAlertsAndPanels(t *testing.T) {
	w := rig.New(t)
	promtool(w, "", "check", "rules", "alerts.yaml")
	promtool(w, "", "test", "rules", "alerts_test.yaml")

	var board struct {
		Panels []struct {
			Targets []struct {
				Expr string `json:"expr"`
			} `json:"targets"`
		} `json:"panels"`
	}
	w.Must(json.Unmarshal([]byte(readFile(w, monitoring+"grafana.json")), &board))
	variables := strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h")
	var rules []rig.Object
	for _, panel := range board.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, rig.Object{"record": fmt.Sprint("query:", len(rules)), "expr": variables.Replace(target.Expr)})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the Grafana dashboard has no queries")
	}
	promtool(w, "", "check", "rules", w.Write("panels.yaml", rig.Object{"groups": []rig.Object{{"name": "panels", "rules": rules}}}))
}

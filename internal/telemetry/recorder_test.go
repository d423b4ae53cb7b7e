package telemetry

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func auditPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "audit.jsonl") }

// open returns a recorder, and a function that closes it before the test ends.
func open(tb testing.TB, path string) (*Recorder, func()) {
	tb.Setenv("OTEL_SDK_DISABLED", "true")
	r, err := New(tb.Context(), path, "test", slog.New(slog.DiscardHandler))
	must(tb, err)
	shut := sync.OnceFunc(func() { must(tb, r.Close(context.WithoutCancel(tb.Context()))) })
	tb.Cleanup(shut)
	return r, shut
}

func callOf(tool string) *gateway.Call {
	return &gateway.Call{Principal: "ci", Server: "s", Tool: tool, Started: time.Now()}
}

var answered = gateway.Ending{Outcome: "ok"}

func lost(cause string) gateway.Ending {
	return gateway.Ending{Outcome: "unknown", Reply: calls.Substitute("tools/call", errors.New(cause))}
}

func everyone(*Record) bool { return true }

func TestAReaderThatFollowsTheTimesGetsEachCallOnce(t *testing.T) {
	r, _ := open(t, auditPath(t))
	const callers, each = 8, 200
	var work sync.WaitGroup
	for caller := range callers {
		work.Go(func() {
			for i := range each {
				r.CallEnded(callOf(fmt.Sprint(caller, ".", i)), []gateway.Ending{answered, lost("gone")}[i%2])
			}
		})
	}
	seen, after := map[string]int{}, time.Time{}
	read := func() {
		for _, call := range r.Recent(after, everyone) {
			seen[call.Tool], after = seen[call.Tool]+1, call.Time
		}
	}
	for range 500 {
		read()
	}
	work.Wait()
	read()
	for tool, n := range seen {
		if n != 1 {
			t.Fatalf("%s came %d times", tool, n)
		}
	}
	if len(seen) != callers*each {
		t.Fatalf("%d calls came, of %d", len(seen), callers*each)
	}
}

func TestLostCallsOutlastARestartAndABusyNight(t *testing.T) {
	path := auditPath(t)
	r, shut := open(t, path)
	r.CallEnded(callOf("before"), lost("the server exited (signal: killed); its stderr ends: private"))
	shut()

	r, _ = open(t, path)
	r.CallEnded(callOf("after"), lost("it exited: "+strings.Repeat("é", 2000)+" out of memory"))
	for i := range recentCalls + 5 {
		r.CallEnded(callOf(strconv.Itoa(i%100)), answered)
	}
	got := r.Recent(time.Time{}, everyone)
	if len(got) != recentCalls+2 || got[0].Tool != "before" || got[1].Tool != "after" || got[2].Tool != "5" {
		t.Fatalf("%d calls, the first being %+v", len(got), got[:3])
	}
	if cause := got[0].Cause; cause != "the server exited (signal: killed)" {
		t.Errorf("the cause from before the restart is %q", cause)
	}
	if cause := got[1].Cause; !strings.HasPrefix(cause, "it exited") || !strings.HasSuffix(cause, "out of memory") || len(cause) > 700 {
		t.Errorf("the cause is %q", cause)
	}
}

func TestADamagedLogCostsOnlyItsDamagedLines(t *testing.T) {
	path := auditPath(t)
	const earlier = `{"v":1,"time":"2020-01-01T00:00:00Z","kind":"call","tool":"old"}
{"v":2,"time":"2020-01-01T00:00:01Z","kind":"call","tool":"newer format"}
{"v":1,"time":"2020-01-01T00:00:02Z","kind":"decision","tool":"no call"}
{"v":1,"time":"2020-01-0`
	must(t, os.WriteFile(path, []byte(earlier), 0o600))
	r, shut := open(t, path)
	r.CallEnded(callOf("new"), answered)
	shut()

	r, _ = open(t, path)
	if got := r.Recent(time.Time{}, everyone); len(got) != 2 || got[0].Tool != "old" || got[1].Tool != "new" {
		t.Fatalf("got %+v", got)
	}
}

func TestForeignTextStaysInsideOneLine(t *testing.T) {
	path := auditPath(t)
	r, shut := open(t, path)
	r.SetDetail(Detail{Arguments: true})
	const tool = "a\n{\"v\":1}\x1b[2J\u009b2J\u202e"
	call := callOf(tool + "\xff")
	call.Arguments = wire.Raw("{\n\"n\": 12345678901234567891\r\n}")
	r.CallEnded(call, lost("the server exited: its stderr"))
	shut()

	text, err := os.ReadFile(path)
	must(t, err)
	var got line
	must(t, json.Unmarshal(text, &got))
	if got.Tool != tool+"\ufffd" || string(got.Arguments) != `{"n":12345678901234567891}` || got.Cause != "the server exited" {
		t.Errorf("read back %+v", got)
	}
	if strings.Count(string(text), "\n") != 1 || wire.Printable(string(text)) != string(text) {
		t.Errorf("a terminal would be sent %q", text)
	}
}

func TestLinesThatTheDiskRefusesAreCounted(t *testing.T) {
	file := auditPath(t)
	must(t, os.WriteFile(file, nil, 0o600))
	r, shut := open(t, filepath.Join(file, "under a file"))
	for range 3 {
		r.CallEnded(callOf("t"), answered)
	}
	shut()
	if n := testutil.ToFloat64(r.metrics.auditDropped); n != 3 {
		t.Fatalf("%v lines count as dropped", n)
	}
}

func TestAServerThatInventsToolsCannotGrowTheMetricsForEver(t *testing.T) {
	m := newMetrics()
	const beyond = 500
	for i := range mostSeries + beyond {
		m.countCall(callOf(strconv.Itoa(i)+"\xff"+strings.Repeat("x", 1000)), "unknown", time.Second)
	}
	if n := testutil.CollectAndCount(m.calls); n != mostSeries+1 {
		t.Errorf("there are %d series", n)
	}
	if n := testutil.ToFloat64(m.calls.WithLabelValues(overflow, overflow, "unknown")); n != beyond {
		t.Errorf("%v calls are counted as others", n)
	}
}

func TestALogThatNobodyReadsDropsLinesAndSaysSo(t *testing.T) {
	reader, writer := io.Pipe()
	logger, flush := NewLogger(writer, func(w io.Writer) slog.Handler { return slog.NewTextHandler(w, nil) })
	const size = 64 << 10
	for range 3 * logQueueBytes / size {
		logger.Info(strings.Repeat("x", size))
	}
	defer flush()
	defer reader.Close()
	for lines := wire.NewLineReader(reader, 2*size); ; {
		line, err := lines.Next()
		must(t, err)
		if strings.Contains(string(line), "log lines were dropped") {
			return
		}
	}
}

func BenchmarkCallEnded(b *testing.B) {
	r, _ := open(b, auditPath(b))
	call := callOf("echo")
	for b.Loop() {
		r.CallEnded(call, answered)
	}
}

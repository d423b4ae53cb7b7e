package test

import (
	"cmp"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// The storm is paced by calls, not by the clock, so that its verdict does not depend on the machine's speed.
const (
	stormClients  = 16
	stormKills    = 10
	callsPerKill  = 20 * stormClients // a kill can cost each client one call, so 95% must complete
	stormCallTime = 2                 // milliseconds
)

// storm calls a tool with a side effect from clients of both eras, while the server is killed again and again.
// It returns what each call was told, "done" or an outcome, and how often it ran.
func storm(w *rig.World, url string) (told map[string]string, runs map[string]int) {
	var (
		mu      sync.Mutex // guards told
		done    atomic.Int64
		over    atomic.Bool
		callers sync.WaitGroup
	)
	told, runs = map[string]string{}, map[string]int{}
	for i := range stormClients {
		c := w.Connect(url, []rig.Option{rig.Sessioned, rig.Stateless}[i%2])
		callers.Go(func() {
			for n := 0; !over.Load(); n++ {
				key := fmt.Sprint(i, "-", n)
				m := c.Call("effect", rig.Object{"key": key, "ms": stormCallTime})
				said := cmp.Or(m.Outcome(), m.String())
				if m.Text() == "done "+key {
					said = "done"
					done.Add(1)
				}
				mu.Lock()
				told[key] = said
				mu.Unlock()
			}
		})
	}
	stop := func() { over.Store(true); callers.Wait() }
	defer stop()
	for range stormKills {
		w.Eventually("the server is back", func() bool { return done.Load() >= callsPerKill })
		w.KillServers()
		done.Store(0)
	}
	stop()
	for _, e := range w.Entries(testserver.Effect) {
		runs[e.Key]++
	}
	return told, runs
}

func TestKillStormRepeatsNothingAndMisreportsNothing(t *testing.T) {
	w := rig.New(t)
	told, runs := storm(w, w.Front(testserver.Script{}).URL)
	tally := map[string]int{}
	for key, said := range told {
		tally[said]++
		truthful := said == "done" && runs[key] == 1 || said == "not_sent" && runs[key] == 0 || said == "unknown" && runs[key] <= 1
		if !truthful {
			t.Errorf("%s ran %d times, and its caller was told: %s", key, runs[key], said)
		}
	}
	if tally["done"]*100 < len(told)*95 {
		t.Error("fewer than 95% of the calls were done")
	}
	t.Log(tally)
}

func TestKillStormIsHiddenFromCallersOfAnIdempotentTool(t *testing.T) {
	w := rig.New(t)
	told, runs := storm(w, w.OpenOne(w.Server(testserver.Script{}, rig.Object{"idempotent": []string{"effect"}})).URL)
	for key, said := range told {
		if said != "done" || runs[key] < 1 || runs[key] > 3 {
			t.Errorf("%s ran %d times, and its caller was told: %s", key, runs[key], said)
		}
	}
}

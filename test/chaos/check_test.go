//go:build unix

package chaos

import (
	"encoding/json/v2"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

type guarantee string

const (
	atMostOnce  guarantee = "At most once"
	truthful    guarantee = "Truthful"
	comesBack   guarantee = "Comes back"
	faithful    guarantee = "Faithful"
	apart       guarantee = "Apart"
	nothingLeft guarantee = "Nothing left"
	kept        guarantee = "Kept"
)

// findings are the violations of a run.
type findings map[guarantee][]string

func (f findings) add(g guarantee, format string, args ...any) {
	f[g] = append(f[g], fmt.Sprintf(format, args...))
}

func within(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// checkComesBack wants every replica to serve every old session, with nobody's help.
func (s *site) checkComesBack(found findings) {
	for replica := range size {
		for _, principal := range principals {
			for _, server := range servers {
				var m rig.Message
				if !within(testserver.Patience, func() bool {
					m = s.client(replica, principal, rig.Sessioned).Call(server+"__echo", rig.Object{"text": "back"})
					return m.Text() == "back"
				}) {
					found.add(comesBack, "%s for %s at replica%d: %v", server, principal, replica, m)
					return
				}
			}
		}
	}
}

// checkNothingLeft kills every replica, wants no server to survive, and starts the replicas again.
func (s *site) checkNothingLeft(found findings) {
	for _, m := range s.replicas {
		m.process.Kill()
	}
	if !within(testserver.Patience, func() bool { return len(s.Living(testserver.Start)) == 0 }) {
		found.add(nothingLeft, "the servers %v still run", s.Living(testserver.Start))
	}
	for _, m := range s.replicas {
		s.start(m)
	}
	s.awaitReady()
}

// checkHistory compares what each client was told with what the servers did.
func (s *site) checkHistory(history []*call, found findings) {
	runs := map[string]int{}
	for _, e := range s.Entries(testserver.Effect) {
		runs[e.Key]++
	}
	for _, c := range history {
		allowed := 1
		if c.Tool == "lookup" && c.Style != approved {
			allowed = 3
		}
		switch n := runs[c.Key]; {
		case n > allowed:
			c.violate(atMostOnce, "it ran %d times", n)
		case n > 0 && (c.Answer == notSent || c.Answer == busy), n == 0 && c.Answer == done && c.Tool != "mirror":
			c.violate(truthful, "it was answered %s, and ran %d times", c.Answer, n)
		}
		for g, what := range c.Violations {
			found.add(g, "%s, a %s %s__%s of %s: %s\n%s", c.Key, c.Style, c.Server, c.Tool, c.Principal, what,
				strings.Join(c.Trace[max(len(c.Trace)-30, 0):], "\n"))
		}
	}
}

// report saves and sums up the history. A run in which little got through has shown nothing.
func (s *site) report(history []*call) {
	file, err := os.Create(filepath.Join(s.logs, "history.json"))
	s.Must(err)
	defer file.Close()
	s.Must(json.MarshalWrite(file, history))

	tally := map[style]map[answer]int{}
	for _, c := range history {
		if tally[c.Style] == nil {
			tally[c.Style] = map[answer]int{}
		}
		tally[c.Style][c.Answer]++
	}
	s.note("%d calls under %d faults", len(history), *faults)
	for _, style := range slices.Sorted(maps.Keys(tally)) {
		// A slow machine's short run may approve nothing, since that takes the store twice.
		if s.Logf("%-8s %v", style, tally[style]); tally[style][done] == 0 && style != approved {
			s.Errorf("no %s call got its server's answer", style)
		}
	}
	for _, m := range s.replicas {
		log, err := os.ReadFile(s.logOf(m))
		s.Must(err)
		for _, alarm := range []string{"WARNING: DATA RACE", "panic: ", "panic serving", "fatal error: "} {
			if _, rest, ok := strings.Cut(string(log), alarm); ok {
				s.Errorf("%s: %s%.4000s", m.name, alarm, rest)
			}
		}
	}
}

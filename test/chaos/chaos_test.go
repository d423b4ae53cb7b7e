//go:build unix

package chaos

import (
	"flag"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/test/rig"
)

var (
	seed   = flag.Uint64("seed", 1, "what chooses the calls and the faults")
	calls  = flag.Int("calls", 1500, "how many calls to make")
	faults = flag.Int("faults", 20, "how many faults to cause, at about one a second")
)

const (
	// maxInFlight bounds the calls that pile up during an outage.
	maxInFlight = 500
	// windDown is kept free before go test's own timeout, which would leave the processes running.
	windDown = 150 * time.Second
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	w := rig.New(t)
	s := newSite(w, w.Binary())
	found := s.run(s.serverFaults(), s.replicaFaults(), s.natsFaults())
	for guarantee, violations := range found {
		t.Errorf("%s was violated %d times, with -seed %d", guarantee, len(violations), *seed)
		for _, v := range violations[:min(len(violations), 5)] {
			t.Log(v)
		}
	}
}

// run makes the calls while the lanes cause the faults, and returns the violations.
func (s *site) run(lanes ...lane) findings {
	s.openSessions()
	history := make([]*call, *calls)
	for i := range history {
		history[i] = s.planCall(i)
	}

	var chaos sync.WaitGroup
	for i, l := range lanes {
		chaos.Go(func() { s.torment(l, rand.New(rand.NewPCG(*seed, ^uint64(i)))) })
	}
	pace := time.Duration(*faults) * time.Second / time.Duration(*calls)
	finished := s.each(history, maxInFlight, pace, (*call).make)
	chaos.Wait()
	s.wantFinished(finished)
	s.note("every call is made, and every fault has healed")

	found := findings{}
	s.checkComesBack(found)
	s.checkNothingLeft(found)
	s.wantFinished(s.each(history, 16, 0, (*call).audit))
	s.checkHistory(history, found)
	s.report(history)
	return found
}

// each runs do for every call, no more than limit at once and one in each pace. It returns how many it had time for.
func (s *site) each(history []*call, limit int, pace time.Duration, do func(*call)) (finished int) {
	var running sync.WaitGroup
	defer running.Wait()
	slots, start := make(chan struct{}, limit), time.Now()
	for i, c := range history {
		time.Sleep(time.Until(start.Add(time.Duration(i) * pace)))
		slots <- struct{}{}
		if deadline, ok := s.Deadline(); ok && time.Until(deadline) < windDown {
			return i
		}
		running.Go(func() {
			do(c)
			<-slots
		})
	}
	return len(history)
}

func (s *site) wantFinished(finished int) {
	if finished < *calls {
		s.Fatalf("out of time after %d of %d calls: raise -timeout", finished, *calls)
	}
}

//go:build unix

package chaos

import (
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

const (
	withinLease = 1500 * time.Millisecond
	pastLease   = 7500 * time.Millisecond
)

// lane is the faults of one kind of victim. They come one at a time, so that a
// majority stands, but they overlap with those of other lanes.
type lane struct {
	rest   time.Duration // between two faults, on average
	faults []fault
}

type fault struct {
	name  string
	lasts time.Duration
	// cause picks its victim by a random number.
	cause func(pick int) (victim string, heal func())
}

// torment deals a lane's faults like a deck of cards, so that a short run gets all kinds too.
func (s *site) torment(l lane, random *rand.Rand) {
	for {
		for _, i := range random.Perm(len(l.faults)) {
			time.Sleep(l.rest/2 + time.Duration(random.Int64N(int64(l.rest))))
			if s.caused.Add(1) > int64(*faults) {
				return
			}
			f := l.faults[i]
			victim, heal := f.cause(random.Int())
			s.note("%s %s for %v", f.name, victim, f.lasts)
			time.Sleep(f.lasts)
			heal()
		}
	}
}

func (s *site) serverFaults() lane {
	signal := func(cause, cure syscall.Signal) func(int) (string, func()) {
		return func(pick int) (string, func()) {
			living := s.Living(testserver.Start)
			if len(living) == 0 {
				return "no server", func() {}
			}
			pid := living[pick%len(living)]
			_ = syscall.Kill(pid, cause) // it may have just ended
			return "a server", func() {
				if cure != 0 {
					_ = syscall.Kill(pid, cure)
				}
			}
		}
	}
	kill := fault{"kill", 0, signal(syscall.SIGKILL, 0)}
	return lane{time.Second, []fault{kill, kill, {"freeze", time.Second, signal(syscall.SIGSTOP, syscall.SIGCONT)}}}
}

func (s *site) replicaFaults() lane {
	return lane{time.Second, []fault{
		{"kill", withinLease, among(s.replicas, s.kill)},
		{"stop", 0, among(s.replicas, s.stop)},
		{"freeze", pastLease, among(s.replicas, freeze)},
		{"freeze", withinLease, among(s.replicas, freeze)},
		{"cut off", pastLease, among(s.replicas, cutOff)},
	}}
}

// natsFaults rest long, since electing new leaders takes NATS several seconds.
func (s *site) natsFaults() lane {
	return lane{8 * time.Second, []fault{
		{"kill", 3 * time.Second, among(s.nodes, s.kill)},
		{"freeze", 5 * time.Second, among(s.nodes, freeze)},
		{"cut off", 5 * time.Second, among(s.nodes, cutOff)},
	}}
}

func among(members []*member, cause func(*member) (heal func())) func(int) (string, func()) {
	return func(pick int) (string, func()) {
		m := members[pick%len(members)]
		return m.name, cause(m)
	}
}

func (s *site) kill(m *member) (heal func()) {
	m.process.Kill()
	return func() { s.start(m) }
}

// stop is a deploy.
func (s *site) stop(m *member) (heal func()) {
	m.process.Signal(syscall.SIGTERM)
	return func() {
		m.process.Wait()
		s.start(m)
	}
}

func freeze(m *member) (heal func()) {
	m.process.Signal(syscall.SIGSTOP)
	return func() { m.process.Signal(syscall.SIGCONT) }
}

// cutOff parts a member from the NATS nodes. Its own clients still reach it.
func cutOff(m *member) (heal func()) {
	var heals []func()
	for _, l := range m.links {
		heals = append(heals, l.cut())
	}
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}

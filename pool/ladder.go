package pool

import "time"

const (
	// provenAfter is how long a process must live to reset its ladder without answering a call.
	provenAfter = 10 * time.Second
	// cooldown is how long demand is refused after a failed start.
	cooldown = 5 * time.Second
	// The quiet attempts on a parked server double in distance between these.
	firstQuietDelay = time.Minute
	lastQuietDelay  = 30 * time.Minute
)

var (
	stdioDelays = seconds(1, 4, 16)
	httpDelays  = seconds(0, 1, 4, 16, 30, 30, 30, 30)
)

func seconds(counts ...int) (delays []time.Duration) {
	for _, n := range counts {
		delays = append(delays, time.Duration(n)*time.Second)
	}
	return delays
}

// ladder times the attempts that the pool makes by itself. Those that demand causes leave it alone.
type ladder struct {
	delays []time.Duration
	taken  int       // steps since the last reset
	due    time.Time // of the next step; zero while none is armed
}

func (l *ladder) armed() bool     { return !l.due.IsZero() }
func (l *ladder) exhausted() bool { return l.taken >= len(l.delays) }
func (l *ladder) disarm()         { l.due = time.Time{} }
func (l *ladder) reset()          { *l = ladder{delays: l.delays} }

// arm schedules the next step, unless one is scheduled.
func (l *ladder) arm(now time.Time) {
	if !l.armed() {
		l.due = now.Add(l.delay())
	}
}

func (l *ladder) delay() time.Duration {
	if !l.exhausted() {
		return l.delays[l.taken]
	}
	const enoughDoublings = 10
	return min(firstQuietDelay<<min(l.taken-len(l.delays), enoughDoublings), lastQuietDelay)
}

// take uses up the step that is due, if there is one.
func (l *ladder) take(now time.Time) bool {
	if !l.armed() || now.Before(l.due) {
		return false
	}
	l.taken++
	l.disarm()
	return true
}

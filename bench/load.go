package main

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// turn is short because the speed of a shared machine can halve from one second to the next.
const turn = 100 * time.Millisecond

// A step does one piece of work, such as a call, and checks its result.
type step func() error

// A subject is something to time: its steps are repeated side by side, one for each client.
type subject struct {
	steps []step
	pids  []pid // whose processor time counts
}

// A timing is what a subject did in all its turns.
type timing struct {
	elapsed    time.Duration
	latencies  []time.Duration
	cpuSeconds float64
}

// A measure is one figure of a timing.
type measure struct {
	unit unit
	of   func(timing) float64
}

var (
	rate       = measure{perSecond, func(t timing) float64 { return float64(len(t.latencies)) / t.elapsed.Seconds() }}
	latency    = measure{microseconds, func(t timing) float64 { return median(t.latencies).Seconds() }}
	cpuPerCall = measure{microseconds, func(t timing) float64 { return t.cpuSeconds / float64(len(t.latencies)) }}
)

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

// compare prints a row of a subject beside its baseline.
func (l *lab) compare(name string, m measure, g goal, s, baseline subject) {
	timings := l.race(s, baseline)
	l.print(row{name: name, unit: m.unit, figure: m.of(timings[0]), baseline: m.of(timings[1]), goal: g})
}

// race warms the subjects up, and then times them in alternating turns.
func (l *lab) race(subjects ...subject) []timing {
	timings := make([]timing, len(subjects))
	for _, s := range subjects {
		must(s.drive(min(l.duration/4, time.Second)))
	}
	for i, s := range subjects {
		timings[i].cpuSeconds = -sum(s.pids, pid.cpuSeconds)
	}
	for range max(1, l.duration/turn) {
		for i, s := range subjects {
			check(l.ctx.Err())
			start := time.Now()
			latencies := must(s.drive(turn))
			timings[i].elapsed += time.Since(start)
			timings[i].latencies = append(timings[i].latencies, latencies...)
		}
	}
	for i, s := range subjects {
		timings[i].cpuSeconds += sum(s.pids, pid.cpuSeconds)
	}
	return timings
}

// drive repeats each step for d, and at least once.
func (s subject) drive(d time.Duration) ([]time.Duration, error) {
	var clients errgroup.Group
	latencies := make([][]time.Duration, len(s.steps))
	end := time.Now().Add(d)
	for i, step := range s.steps {
		clients.Go(func() error {
			for start := time.Now(); ; {
				err := step()
				now := time.Now()
				latencies[i], start = append(latencies[i], now.Sub(start)), now
				if err != nil || now.After(end) {
					return err
				}
			}
		})
	}
	err := clients.Wait()
	return slices.Concat(latencies...), err
}

// A workload makes a client's step.
type workload func(*caller) step

// clients is a subject of n clients of an endpoint, each with one request in flight.
func (l *lab) clients(n int, e endpoint, w workload) subject {
	return l.each(n, func() step { return w(l.caller(e)) })
}

func (l *lab) each(n int, newStep func() step) (s subject) {
	for range l.sized(n, min(n, 2)) {
		s.steps = append(s.steps, newStep())
	}
	return s
}

// parallel is how many clients share the work of [lab.repeat].
const parallel = 16

// repeat times n runs of a step that is safe for several clients at once.
func (l *lab) repeat(n int, step step) time.Duration {
	clients, ctx := errgroup.WithContext(l.ctx)
	clients.SetLimit(parallel)
	start := time.Now()
	for i := 0; i < n && ctx.Err() == nil; i++ {
		clients.Go(step)
	}
	check(clients.Wait())
	return time.Since(start)
}

func inOrder(steps ...step) step {
	return func() error {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

var soak = []part{steadyLoad}

// steadyLoad compares the last quarter of the run with the second. The first is for filling up.
func steadyLoad(l *lab) {
	keep := max(l.duration/20, l.sized(5*time.Second, patience)).String()
	g := l.open(object{
		"mcpServers": object{"echo": l.echoServer(3), "remote": l.remoteServer()},
		"retention":  keep, "taskAfter": "20ms", "limits": object{"sessionIdle": keep, "sessionsPerPrincipal": 20_000},
	})

	ctx, stop := context.WithCancel(l.ctx)
	running, ctx := errgroup.WithContext(ctx)
	var counts tally
	defer func() {
		stop()
		_ = running.Wait() // checked below, unless the part has failed already
	}()
	for _, chore := range l.chores(g) {
		running.Go(func() error { return chore.keepUp(ctx, &counts) })
	}
	gauges := gaugesOf(g)
	var quarters [4][]float64
	for i := range quarters {
		quarters[i] = l.average(ctx, gauges, l.duration/4)
	}
	stop()
	check(g.home.explain(running.Wait()))

	l.print(row{name: "steps done", unit: count, figure: float64(counts.done.Load())})
	l.print(row{name: "steps that met a dead server, and were told", unit: count, figure: float64(counts.lost.Load())})
	for i, gauge := range gauges {
		early, middle, late := quarters[1][i], quarters[2][i], quarters[3][i]
		l.print(row{name: gauge.name, unit: gauge.unit, figure: late, baseline: early, goal: atMost(1.1), note: "middle " + gauge.unit.format(middle)})
	}
}

// A chore is a step at a fixed pace, so that the load is the same throughout.
type chore struct {
	every time.Duration
	step  step
}

type tally struct{ done, lost atomic.Int64 }

func (c chore) keepUp(ctx context.Context, counts *tally) error {
	for tick := time.Tick(c.every); ; {
		switch err := c.step(); {
		case errors.Is(err, errLost):
			counts.lost.Add(1)
		case err != nil:
			return err
		default:
			counts.done.Add(1)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return nil
		}
	}
}

func (l *lab) chores(g *service) []chore {
	const often, seldom = 5 * time.Millisecond, 50 * time.Millisecond
	session, stateless, tasked := g.echo(), g.echo(), g.echo()
	stateless.stateless, tasked.stateless, tasked.tasks = true, true, true
	shim, _ := g.home.spawn(g.home.command(l.holdfast, "stdio", "echo"))
	return []chore{
		{often, echoing(small)(l.caller(session))},
		{often, echoing(small)(l.caller(stateless))},
		{often, echoing(small)(l.caller(g.at("/mcp/remote")))},
		{often, echoing(small)(shim)},
		{seldom, echoing(large)(l.caller(session))},
		{seldom, listing(3)(l.caller(stateless))},
		{seldom, reporting(small)(l.caller(session))},
		{seldom, keyed(small)(l.caller(stateless))},
		{seldom, awaitingTask(l.caller(tasked))},
		{seldom, l.reopening(session)},
		{seldom, abandoning(session)},
		{2 * time.Second, killing(l.caller(session))},
	}
}

// awaitingTask makes a slow call, and polls for its result if it becomes a task.
func awaitingTask(c *caller) step {
	return func() error {
		answer, err := c.ask(c.toolCall("work", `{"ms":60}`, ""), `"result"`)
		id := between(answer, `"taskId":"`, `"`)
		poll := request{method: "tasks/get", name: id, params: fmt.Appendf(nil, `"taskId":%q`, id)}
		for err == nil && id != "" && between(answer, `"status":"`, `"`) != "completed" {
			time.Sleep(20 * time.Millisecond)
			answer, err = c.ask(poll, `"status"`)
		}
		if err != nil {
			return err
		}
		return expect(answer, `"done"`)
	}
}

// abandoning is a client that goes without ending its session.
func abandoning(e endpoint) step {
	return func() error {
		c, conn, err := e.connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		return inOrder(echoing(small)(c), conn.listen)()
	}
}

// killing is kill -9 of the echo server.
func killing(c *caller) step {
	return func() error {
		server, _, err := c.whoami()
		if err != nil {
			return err
		}
		return server.signal(os.Kill)
	}
}

type gauge struct {
	name string
	unit unit
	read func() float64
}

func gaugesOf(g *service) []gauge {
	metric := func(name string) func() float64 {
		return func() float64 { return numberAfter(must(g.at("/metrics").get()), "\n"+name+" ") }
	}
	return []gauge{
		{"goroutines", count, metric("go_goroutines")},
		{"descriptors", count, metric("process_open_fds")},
		{"processes", count, func() float64 { return float64(len(g.pid.family())) }},
		{"resident memory", mebibytes, g.pid.residentBytes},
		{"store", mebibytes, g.storeBytes},
	}
}

// average reads the gauges throughout d, or until ctx ends.
func (l *lab) average(ctx context.Context, gauges []gauge, d time.Duration) []float64 {
	samples := l.sized(47, 1) // a prime, so that the samples do not keep step with the kills
	means := make([]float64, len(gauges))
	for range samples {
		select {
		case <-time.After(d / time.Duration(samples)):
		case <-ctx.Done():
			return means
		}
		for i, gauge := range gauges {
			means[i] += gauge.read() / float64(samples)
		}
	}
	return means
}

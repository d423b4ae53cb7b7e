// Bench measures holdfast on this machine, and prints each figure beside its
// baseline and its goal. Run it from the checkout:
//
//	go run ./bench [flags] [GROUP...]
//
// With no group it runs all but soak, in about five minutes. It checks every
// answer, and fails on a wrong one; a missed goal is only marked. All that it
// starts listens on loopback and lives in a temporary home folder. Figures of
// memory and processor time need Linux.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// A part prints some of a group's rows. It has the machine to itself, and fails alone.
type part func(*lab)

type group struct {
	name     string
	about    string
	parts    []part
	duration time.Duration // the default of -for
}

// The last group runs only when it is named.
var groups = []group{
	{"relay", "holdfast beside the floor, a relay that only copies bytes", relay, 3 * time.Second},
	{"paths", "each other way through holdfast, beside the nearest plain one", paths, 2 * time.Second},
	{"laptop", "the shim and the daemon, beside servers that clients start themselves", laptop, 10 * time.Second},
	{"durable", "takeover, tasks and replay", durable, 3 * time.Second},
	{"library", "the Go packages, beside the official SDK", library, 3 * time.Second},
	{"scale", "ten times the load, beside the load", scale, 2 * time.Second},
	{"soak", "late in a mixed load under server kills, beside early in it", soak, 20 * time.Minute},
}

type options struct {
	duration time.Duration
	quick    bool
	holdfast string
	peers    []peer
}

func main() {
	log.SetFlags(0)
	var o options
	flag.DurationVar(&o.duration, "for", 0, "time each subject of a row for this long (default 2s or 3s; laptop idles for 10s; soak lasts 20m)")
	flag.BoolVar(&o.quick, "quick", false, "only see that it works: tiny sizes, and figures that mean nothing")
	flag.StringVar(&o.holdfast, "holdfast", "", "measure the binary at this `path`, not a new build")
	flag.Func("peer", "add another gateway to the relay rows; may be repeated. The `launcher` is a program\n"+
		"that takes a port and a server's command line. Append @/PATH if its endpoint is not /mcp",
		func(text string) error {
			p, err := parsePeer(text)
			o.peers = append(o.peers, p)
			return err
		})
	flag.Usage = usage
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, flag.Args(), os.Stdout)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func usage() {
	log.Print("usage: go run ./bench [flags] [GROUP...]\n\n")
	for _, g := range groups {
		log.Printf("  %-8s %s", g.name, g.about)
	}
	log.Print("\n")
	flag.PrintDefaults()
}

// run goes on after a part fails, and returns every failure.
func run(ctx context.Context, o options, names []string, out io.Writer) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	built, err := build(ctx, dir, o.holdfast)
	if err != nil {
		return err
	}

	fmt.Fprintf(out, "%s on %s/%s, %d processors\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	r := &report{out: out, judging: !o.quick}
	var failures []error
	for _, g := range chosen {
		r.heading(g.name, g.about)
		for _, part := range g.parts {
			l := &lab{programs: built, report: r, dir: dir, quick: o.quick, peers: o.peers}
			l.duration = cmp.Or(o.duration, l.sized(g.duration, turn))
			if err := l.run(ctx, part); ctx.Err() != nil {
				return context.Cause(ctx)
			} else if err != nil {
				r.line("FAILED: see the end", "", "", "", "", "")
				failures = append(failures, fmt.Errorf("%s: %w", g.name, err))
			}
		}
	}
	r.summary()
	return errors.Join(failures...)
}

func choose(names []string) (chosen []group, err error) {
	if len(names) == 0 {
		return groups[:len(groups)-1], nil
	}
	for _, name := range names {
		i := slices.IndexFunc(groups, func(g group) bool { return g.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no group %q; flags go first, and `go run ./bench -h` lists the groups", name)
		}
		chosen = append(chosen, groups[i])
	}
	return chosen, nil
}

package main

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// A unit says how to print a figure, which is in seconds, bytes or a count.
type unit struct {
	name string
	size float64
}

var (
	count        = unit{"", 1}
	perSecond    = unit{"/s", 1}
	percent      = unit{"%", 0.01}
	microseconds = unit{"µs", 1e-6}
	milliseconds = unit{"ms", 1e-3}
	kibibytes    = unit{"KiB", kib}
	mebibytes    = unit{"MiB", mib}
)

func (u unit) format(figure float64) string {
	figure /= u.size
	if math.IsNaN(figure) {
		return "n/a"
	}
	decimals := 0
	if math.Abs(figure) < 100 {
		decimals = 1
	}
	if math.Abs(figure) < 10 {
		decimals = 2
	}
	return strings.TrimSpace(strconv.FormatFloat(figure, 'f', decimals, 64) + " " + u.name)
}

// A goal bounds a row's ratio, or its figure if it has no baseline. The zero goal is none.
type goal struct {
	relation string
	bound    float64
}

func atLeast(bound float64) goal { return goal{"≥", bound} }
func atMost(bound float64) goal  { return goal{"≤", bound} }

func (g goal) missedBy(value float64) bool {
	return g.relation == "≥" && value < g.bound || g.relation == "≤" && value > g.bound
}

type row struct {
	name     string
	unit     unit
	figure   float64
	baseline float64 // 0 for none
	goal     goal    // of a figure, in the row's unit
	note     string
}

// A report prints rows as they are measured.
type report struct {
	out     io.Writer
	judging bool
	missed  int
}

func (r *report) heading(name, about string) {
	fmt.Fprintf(r.out, "\n%s: %s\n", name, about)
	r.line("", "figure", "baseline", "ratio", "goal", "")
}

func (r *report) print(row row) {
	var baseline, ratio, goal string
	judged, suffix := row.figure/row.unit.size, " "+row.unit.name
	if row.baseline != 0 {
		judged, suffix = row.figure/row.baseline, ""
		baseline, ratio = row.unit.format(row.baseline), count.format(judged)
	}
	if row.goal.relation != "" {
		goal = fmt.Sprintf("%s %g%s", row.goal.relation, row.goal.bound, suffix)
	}
	if r.judging && row.goal.missedBy(judged) {
		r.missed++
		row.note = "MISSED  " + row.note
	}
	r.line(row.name, row.unit.format(row.figure), baseline, ratio, goal, row.note)
}

func (r *report) line(name, figure, baseline, ratio, goal, note string) {
	line := fmt.Sprintf("  %-46s %11s %11s %6s  %-10s %s", name, figure, baseline, ratio, goal, note)
	fmt.Fprintln(r.out, strings.TrimRight(line, " "))
}

func (r *report) summary() {
	if r.judging {
		fmt.Fprintf(r.out, "\nGoals missed: %d.\n", r.missed)
	} else {
		fmt.Fprintln(r.out, "\nA quick run: its figures mean nothing.")
	}
}

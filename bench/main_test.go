package main

import (
	"strings"
	"testing"
)

// The benchmark checks every answer, so a run without an error shows that each group still works.
func TestEveryGroupRuns(t *testing.T) {
	var names []string
	for _, g := range groups {
		names = append(names, g.name)
	}
	if err := run(t.Context(), options{quick: true}, names, t.Output()); err != nil {
		t.Fatal(err)
	}
}

func TestAGoalBoundsTheRatioOrElseTheFigure(t *testing.T) {
	for _, test := range []struct {
		row    row
		missed bool
	}{
		{row{unit: perSecond, figure: 900, baseline: 1000, goal: atLeast(0.85)}, false},
		{row{unit: perSecond, figure: 800, baseline: 1000, goal: atLeast(0.85)}, true},
		{row{unit: milliseconds, figure: 0.029, goal: atMost(30)}, false},
		{row{unit: milliseconds, figure: 0.031, goal: atMost(30)}, true},
		{row{unit: milliseconds, figure: 0.031}, false},
	} {
		var out strings.Builder
		(&report{out: &out, judging: true}).print(test.row)
		if strings.Contains(out.String(), "MISSED") != test.missed {
			t.Errorf("missed should be %t in %q", test.missed, &out)
		}
	}
}

package cli

import (
	"strings"
	"testing"
)

func TestJSONHoldsNothingThatATerminalActsOn(t *testing.T) {
	const text, want = "\x1b[2J \u009b2J \u202e é", `"\u001b[2J \u009b2J \u202e é"` + "\n"
	var out strings.Builder
	a := &app{stdout: &out}
	a.printLine(text)
	if err := a.printJSON(text); err != nil || out.String() != want+want {
		t.Fatalf("printed %q, with %v", out.String(), err)
	}
}

package cli

import (
	"strings"
	"testing"
)

func TestATableAlignsWhatIsSeen(t *testing.T) {
	var out strings.Builder
	table := (&app{stdout: &out, colour: true}).table("NAME", "UNUSED", "STATE")
	table.row("é", "", "ready").paint(0, green)
	table.row("two\nlines", "", "")
	table.print()

	const want = "\x1b[2mNAME\x1b[0m       \x1b[2mSTATE\x1b[0m\n" +
		"\x1b[32mé\x1b[0m          ready\n" +
		"two lines\n"
	if out.String() != want {
		t.Fatalf("printed %q", out.String())
	}
}

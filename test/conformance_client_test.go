package test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/test/rig"
)

func TestConformanceOfTheClient(t *testing.T) {
	w := rig.New(t)
	program := w.Path("conformance-client.exe") // the suffix is for Windows, and harmless elsewhere
	if out, err := exec.Command("go", "build", "-o", program, "./peers/conformance-client").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	const unscored = "auth/client-credentials-basic"
	passed := regexp.MustCompile(`(?m)^✓ (\S+): [1-9]\d* passed, 0 failed$`)
	for revision, scored := range map[string]int{rig.SessionRevision: 18, rig.StatelessRevision: 32} {
		// The suite fails if a scored scenario does; the count shows that none was skipped.
		stdout, stderr, err := w.Finish(w.Program(w.Peer("conformance", "client", "--command", program, "--requirements", revision, "--timeout", "60000")...))
		names := strings.Join(passed.FindAllString(stdout, -1), "\n")
		if err != nil || strings.Count(names, "✓") < scored+1 || !strings.Contains(names, unscored) {
			t.Errorf("under %s, want %d scored scenarios and %s to pass (%v):\n%s%s", revision, scored, unscored, err, stdout, stderr)
		}
	}
}

//go:build unix

package chaos

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/test/rig"
)

var runMutants = flag.Bool("mutants", false, "also run binaries that are broken on purpose")

// mutant is holdfast with one line changed, at build time.
type mutant struct {
	file, original, broken string
	violates               guarantee
	// lane has the faults that can show it, so that a short run is enough.
	lane func(*site) lane
}

var mutants = map[string]mutant{
	// An owner writes wherever its call's log now ends, even after a takeover.
	"no fence": {
		file:     "internal/calls/saving.go",
		original: "position, err := o.log.Append(ctx, after, data)",
		broken:   "end, _ := o.log.Last(ctx)\nposition, err := o.log.Append(ctx, end.Seq, data)",
		violates: kept,
		lane: func(s *site) lane {
			return lane{time.Second, []fault{{"freeze", pastLease, among(s.replicas, freeze)}}}
		},
	},
	// Whoever takes a call over runs it again.
	"repeats": {
		file:     "internal/calls/takeover.go",
		original: "return o.spec.Idempotent && !ticketed",
		broken:   "return !ticketed",
		violates: atMostOnce,
		lane: func(s *site) lane {
			return lane{2 * time.Second, []fault{{"kill", withinLease, among(s.replicas, s.kill)}}}
		},
	},
}

func TestMutantsAreCaught(t *testing.T) {
	for name, m := range mutants {
		t.Run(name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("..", "..", m.file))
			if err != nil {
				t.Fatal(err)
			}
			source, err := os.ReadFile(path)
			if err != nil || strings.Count(string(source), m.original) != 1 {
				t.Fatalf("%s no longer has the line to break (%v)", m.file, err)
			}
			if !*runMutants {
				t.Skip("needs -mutants")
			}

			w := rig.New(t)
			s := newSite(w, build(w, path, strings.Replace(string(source), m.original, m.broken, 1)))
			violations := s.run(s.serverFaults(), m.lane(s))[m.violates]
			if len(violations) == 0 {
				t.Fatalf("no violation of %s was found", m.violates)
			}
			t.Logf("%s was violated %d times, first by %s", m.violates, len(violations), violations[0])
		})
	}
}

// build builds holdfast as if the file at path held source.
func build(w *rig.World, path, source string) (binary string) {
	overlay := w.Write("overlay.json", rig.Object{"Replace": rig.Object{path: w.Write("mutant.go", source)}})
	binary = w.Path("holdfast")
	out, err := exec.Command("go", "build", "-buildvcs=false", "-pgo=off", "-overlay", overlay, "-o", binary, "../../cmd/holdfast").CombinedOutput()
	if err != nil {
		w.Fatalf("cannot build the mutant: %v\n%s", err, out)
	}
	return binary
}

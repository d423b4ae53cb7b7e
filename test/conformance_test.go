package test

import (
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// serverScenarios is how many the suite runs for each revision: 30 and 37 that it scores, and some that it does not.
var serverScenarios = map[string]int{rig.SessionRevision: 33, rig.StatelessRevision: 50}

// failedChecks runs the official suite's server scenarios, and returns why each check failed, by "SCENARIO CHECK".
func failedChecks(w *rig.World, url, revision string) map[string]string {
	dir := w.TempDir()
	// The exit status is ignored: it says less than the results do.
	stdout, stderr, _ := w.Finish(w.Program(w.Peer("conformance", "server", "--url", url, "--requirements", revision, "-o", dir)...))
	folders, err := os.ReadDir(dir)
	if err != nil || len(folders) != serverScenarios[revision] {
		w.Fatalf("the suite ran %d scenarios (%v):\n%s%s", len(folders), err, stdout, stderr)
	}
	failed := map[string]string{}
	for _, folder := range folders {
		var checks []struct {
			ID      string `json:"id"`
			Status  string `json:"status"`
			Message string `json:"errorMessage"`
		}
		data, err := os.ReadFile(filepath.Join(dir, folder.Name(), "checks.json"))
		w.Must(err)
		w.Must(json.Unmarshal(data, &checks))
		scenario := regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`).FindStringSubmatch(folder.Name())[1]
		for _, check := range checks {
			if check.Status == "FAILURE" {
				failed[scenario+" "+check.ID] = check.Message
			}
		}
	}
	return failed
}

// wantConformance fails unless the checks that fail, of those in scope, are the listed ones.
func wantConformance(w *rig.World, url, revision string, inScope func(check string) bool, listed map[string]string) {
	failed := failedChecks(w, url, revision)
	for check, reason := range listed {
		if _, fails := failed[check]; !fails && !strings.HasPrefix(reason, "Sometimes") {
			w.Errorf("%s passes under %s: take it off the list", check, revision)
		}
	}
	for check, why := range failed {
		if inScope(check) && listed[check] == "" {
			w.Errorf("%s fails under %s: %s", check, revision, why)
		}
	}
}

func ofTasks(check string) bool { return strings.HasPrefix(check, "tasks-") }

func ofTheCore(check string) bool { return !ofTasks(check) }

// listedFailures reads the checks, and the reason for each, from the table under a heading of docs/conformance.md.
func listedFailures(w *rig.World, heading string) map[string]string {
	page, err := os.ReadFile("../docs/conformance.md")
	w.Must(err)
	_, section, _ := strings.Cut(string(page), "## "+heading)
	section, _, _ = strings.Cut(section, "\n#")
	listed := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)` \\| `(.+?)` \\| (.+)").FindAllStringSubmatch(section, -1) {
		listed[row[1]+" "+row[2]] = row[3]
	}
	return listed
}

func TestConformanceOfBothErasOnOneEndpoint(t *testing.T) {
	w := rig.New(t)
	g := w.Serve("--no-auth", "--", testserver.Tool(t, "everything-server"))
	for revision := range serverScenarios {
		wantConformance(w, g.URL, revision, ofTheCore, nil)
	}
}

func TestConformanceWithAServerOfTheOtherEra(t *testing.T) {
	for revision, heading := range map[string]string{
		rig.SessionRevision:   "Session clients, stateless server",
		rig.StatelessRevision: "Stateless clients, session server",
	} {
		t.Run(heading, func(t *testing.T) {
			w := rig.New(t)
			address, mode := rig.FreeAddress(), fmt.Sprint("-stateless=", revision == rig.SessionRevision)
			w.Background(w.Program(testserver.Tool(t, "everything-server"), "-http", address, mode))
			w.Eventually("the server listens", func() bool { return rig.Listening(address) })
			wantConformance(w, w.OpenOne(rig.Object{"url": "http://" + address}).URL, revision, ofTheCore, listedFailures(w, heading))
		})
	}
}

func TestConformanceOfTasks(t *testing.T) {
	w := rig.New(t)
	wantConformance(w, w.Front(testserver.Script{Era: testserver.StatelessEra, Tasks: true}).URL, rig.StatelessRevision, ofTasks, nil)
}

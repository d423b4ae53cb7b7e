package test

import (
	"debug/buildinfo"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/test/rig"
)

const modulePath = "github.com/holdfast-mcp/holdfast"

func readRepo(w *rig.World, path string) string {
	w.Helper()
	data, err := os.ReadFile(filepath.Join("..", path))
	w.Must(err)
	return string(data)
}

// buildOutside builds a program in a module of its own, which can import only what is public.
func buildOutside(w *rig.World, source string) (program string) {
	w.Helper()
	checkout, err := filepath.Abs("..")
	w.Must(err)
	// The same requirements, so that nothing needs to be downloaded.
	requirements := regexp.MustCompile(`(?ms)^go \S+$|^require \(.*?^\)`).FindAllString(readRepo(w, "go.mod"), -1)
	w.Write("module/go.mod", fmt.Sprintf("module example.com/outside\n%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n",
		strings.Join(requirements, "\n"), modulePath, checkout))
	w.Write("module/go.sum", readRepo(w, "go.sum"))
	w.Write("module/main.go", source)

	program = w.Path("program.exe") // the suffix is for Windows, and harmless elsewhere
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program)
	build.Dir = w.Path("module")
	if out, err := build.CombinedOutput(); err != nil {
		w.Fatalf("%v\n%s", err, out)
	}
	return program
}

func TestTheHostExampleRunsAndLinksNoNATS(t *testing.T) {
	w := rig.New(t)
	host := buildOutside(w, readRepo(w, "examples/host/main.go"))
	info, err := buildinfo.ReadFile(host)
	w.Must(err)
	if linked := info.String(); !strings.Contains(linked, modulePath) || strings.Contains(linked, "nats") {
		t.Errorf("it links:\n%s", linked)
	}

	stdout, stderr := wantExit(w, 0, w.Program(append([]string{host}, w.Peer("mcp-server-filesystem", ".")...)...))
	w.WantIn(stdout, "agent called write_file: Success", "reviewer called write_file: nothing was done", "reviewer called read_text_file: Ship on Friday.")
	if starts := strings.Count(stderr, "files is ready"); starts != 1 {
		t.Errorf("the server started %d times:\n%s", starts, stderr)
	}
}

func TestTheServerExampleKeepsARefundThroughAKill(t *testing.T) {
	w := rig.New(t)
	server, address := buildOutside(w, readRepo(w, "examples/server/main.go")), rig.FreeAddress()
	g := w.Start(w.Program(server, "-listen", address), address)
	w.WantIn(w.Run("call", "--url", g.Base, "shop", "refund", `{"order": "small", "euros": 25}`), "Refunded €25")

	large, key := rig.Object{"order": "large", "euros": 250}, rig.Object{"holdfast/idempotencyKey": "large"}
	w.Connect(g.URL, rig.Stateless).Go("shop__refund", large, key)
	var held []struct {
		Ticket string `json:"ticket"`
	}
	w.Eventually("the refund is held", func() bool {
		response, err := http.Get(g.Base + "/approvals")
		w.Must(err)
		defer response.Body.Close()
		return json.UnmarshalRead(response.Body, &held) == nil && len(held) == 1
	})
	g.Kill()

	g = w.Start(w.Program(server, "-listen", address), address)
	for _, want := range []int{http.StatusOK, http.StatusConflict} {
		response, err := http.Post(g.Base+"/approvals/"+held[0].Ticket, "", nil)
		w.Must(err)
		if response.Body.Close(); response.StatusCode != want {
			t.Fatalf("approving got %s, want %d", response.Status, want)
		}
	}
	w.WantIn(w.Connect(g.URL, rig.Stateless).Call("shop__refund", large, key).Text(), "Refunded €250")
	if paid := strings.Count(w.Output(), "paid order=large"); paid != 1 {
		t.Errorf("it was paid %d times", paid)
	}
}

func TestTheLibraryManualCompiles(t *testing.T) {
	w := rig.New(t)
	blocks := regexp.MustCompile("(?ms)^```go\r?\n(.*?)^```").FindAllStringSubmatch(readRepo(w, "docs/library.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the manual has no code")
	}
	var source strings.Builder
	source.WriteString(`package main; import ("context"; "fmt"; "net/http")`)
	for _, name := range []string{"client", "pool", "gateway", "oauth"} {
		fmt.Fprintf(&source, "; import %q", modulePath+"/"+name)
	}
	source.WriteString("\nfunc main() {}\n")
	for _, block := range blocks {
		// A block may use what earlier ones made, and leave its own last results unused.
		fmt.Fprintf(&source, "func _(ctx context.Context, conn *client.Conn, view *pool.View, result any) error {{\n%s_, _ = conn, result; return err }}\n", block[1])
	}
	buildOutside(w, source.String())
}

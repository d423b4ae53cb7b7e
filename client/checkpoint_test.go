package client

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const goodCheckpoint = `{"format":"fastmcp/task-watch","version":1,"protocolVersion":"2026-07-28","resource":"https://secret.example/mcp","taskIds":["secret-b","secret-a"]}`

func editCheckpoint(old, replacement string) string {
	return strings.Replace(goodCheckpoint, old, replacement, 1)
}

func paddedCheckpoint(size int) string {
	return goodCheckpoint + strings.Repeat(" ", size-len(goodCheckpoint))
}

var checkpointCases = map[string]struct {
	text string
	want error
}{
	"good":               {goodCheckpoint, nil},
	"at the size limit":  {paddedCheckpoint(MaxCheckpointBytes), nil},
	"too large":          {paddedCheckpoint(MaxCheckpointBytes + 1), ErrCheckpointTooLarge},
	"too large to parse": {strings.Repeat("[", MaxCheckpointBytes+1), ErrCheckpointTooLarge},
	"empty":              {"", ErrCheckpointSyntax},
	"null":               {"null", ErrCheckpointSyntax},
	"an array":           {"[" + goodCheckpoint + "]", ErrCheckpointSyntax},
	"cut short":          {goodCheckpoint[:100], ErrCheckpointSyntax},
	"invalid UTF-8":      {editCheckpoint("secret-a", "secret-\xff"), ErrCheckpointSyntax},
	"half a surrogate":   {editCheckpoint("secret-a", `secret-\ud83d`), ErrCheckpointSyntax},
	"duplicate":          {editCheckpoint(`"version":1`, `"version":1,"version":1`), ErrCheckpointDuplicate},
	"escaped duplicate":  {editCheckpoint(`"version":1`, `"version":1,"\u0076ersion":1`), ErrCheckpointDuplicate},
	"trailing object":    {goodCheckpoint + "\n{}", ErrCheckpointTrailingData},
	"trailing rubbish":   {goodCheckpoint + "secret", ErrCheckpointTrailingData},
	"unknown member":     {editCheckpoint(`"version":1`, `"version":1,"token":"secret"`), ErrCheckpointMembers},
	"missing member":     {editCheckpoint(`"version":1,`, ""), ErrCheckpointMembers},
	"member's case":      {editCheckpoint("taskIds", "taskIDs"), ErrCheckpointMembers},
	"null member":        {editCheckpoint(`"2026-07-28"`, "null"), ErrCheckpointMembers},
	"quoted version":     {editCheckpoint(`:1,`, `:"1",`), ErrCheckpointMembers},
	"another format":     {editCheckpoint("task-watch", "secret"), ErrCheckpointFormat},
	"a newer version":    {editCheckpoint(`:1,`, `:2,"cursor":7,`), ErrCheckpointVersion},
	"another protocol":   {editCheckpoint("2026-07-28", "2025-11-25"), ErrCheckpointProtocol},
	"repeated id":        {editCheckpoint("secret-a", `secret-\u0062`), ErrTaskIDs},
	"default port":       {editCheckpoint(".example", ".example:443"), ErrCheckpointResource},
}

func TestDecodeCheckpoint(t *testing.T) {
	for name, test := range checkpointCases {
		if _, err := DecodeCheckpoint([]byte(test.text)); !errors.Is(err, test.want) || strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func FuzzDecodeCheckpoint(f *testing.F) {
	for _, test := range checkpointCases {
		if len(test.text) < 1000 {
			f.Add([]byte(test.text))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := DecodeCheckpoint(data)
		if err != nil {
			return
		}
		encoded, err := first.Encode()
		if err != nil {
			t.Fatal(err)
		}
		second, err := DecodeCheckpoint(encoded)
		if err != nil || second.Resource() != first.Resource() || !slices.Equal(second.TaskIDs(), first.TaskIDs()) {
			t.Fatalf("%s came back as %s: %v", data, encoded, err)
		}
	})
}

func TestCheckpointResourceIsCanonical(t *testing.T) {
	for given, canonical := range map[string]string{
		"https://Tools.example/mcp":           "https://tools.example/mcp",
		"HTTP://tools.example:80/MCP":         "http://tools.example/MCP",
		"https://tools.example":               "https://tools.example/",
		"https://tools.example/a/%2e%2e/mcp":  "https://tools.example/mcp",
		`https://tools.example\my mcp?team=ü`: "https://tools.example/my%20mcp?team=%C3%BC",
		"https://bücher.example/":             "https://xn--bcher-kva.example/",
		"http://0x7f.1:8080/":                 "http://127.0.0.1:8080/",
		"http://[0:0:0:0:0:0:0:1]/":           "http://[::1]/",
		"https://ci:secret@tools.example/#x":  "https://tools.example/",
		"file:///mcp":                         "",
		"/mcp":                                "",
	} {
		if got, _ := CanonicalURL(given); got != canonical {
			t.Errorf("CanonicalURL(%q) = %q", given, got)
		}
		if _, err := NewCheckpoint(given, []string{"a"}); !errors.Is(err, ErrCheckpointResource) {
			t.Errorf("%q: %v", given, err)
		}
		if _, err := NewCheckpoint(canonical, []string{"a"}); (err == nil) != (canonical != "") {
			t.Errorf("%q: %v", canonical, err)
		}
	}
}

func numberedIDs(count, size int) (ids []string) {
	for n := range count {
		ids = append(ids, fmt.Sprintf("%0*d", size, n))
	}
	return ids
}

func TestCheckpointTaskIDs(t *testing.T) {
	for _, ids := range [][]string{nil, numberedIDs(129, 3), numberedIDs(1, 1025), {""}, {"a", "b", "a"}, {"a\n"}, {"a\x7f"}, {"a\u0085"}, {"a\xff"}} {
		if _, err := NewCheckpoint("https://tools.example/", ids); !errors.Is(err, ErrTaskIDs) {
			t.Errorf("%.20q: %v", ids, err)
		}
	}
	largest, err := NewCheckpoint("https://tools.example/", numberedIDs(128, 1024))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := largest.Encode(); !errors.Is(err, ErrCheckpointTooLarge) {
		t.Errorf("encoding 128 KiB of ids: %v", err)
	}
}

func TestCheckpointShowsItsContentOnlyOnRequest(t *testing.T) {
	ids := []string{"secret-b", "secret-a"}
	c, err := NewCheckpoint("https://secret.example/mcp", ids)
	if err != nil {
		t.Fatal(err)
	}
	ids[0], c.TaskIDs()[1] = "changed", "changed"
	if data, _ := c.Encode(); string(data) != goodCheckpoint || c.Resource() != "https://secret.example/mcp" {
		t.Errorf("got %s", data)
	}
	holder := struct{ hidden Checkpoint }{c}
	if text := fmt.Sprintf("%v %+v %#v %s %+v", c, &c, c, c, holder); strings.Contains(text, "secret") {
		t.Errorf("printed as %s", text)
	}
}

func TestCheckpointFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "watches", "build.json")
	if _, err := LoadCheckpoint(path); !errors.Is(err, os.ErrNotExist) {
		t.Fatal(err)
	}
	saved, _ := DecodeCheckpoint([]byte(goodCheckpoint))
	if err := saved.Save(path); err != nil {
		t.Fatal(err)
	}
	if err := (Checkpoint{}).Save(path); err == nil {
		t.Fatal("an empty checkpoint was saved")
	}
	if loaded, err := LoadCheckpoint(path); err != nil || !slices.Equal(loaded.TaskIDs(), saved.TaskIDs()) {
		t.Fatalf("got %v, %v", loaded, err)
	}
	if info, _ := os.Stat(path); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v", info.Mode())
	}
	if err := os.Truncate(path, MaxCheckpointBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadCheckpoint(path); !errors.Is(err, ErrCheckpointTooLarge) {
		t.Fatal(err)
	}
}

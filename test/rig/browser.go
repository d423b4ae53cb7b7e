package rig

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
)

// Need returns the path of the first of the programs that is installed. If none is, it skips the test, except in CI.
func (w *World) Need(programs ...string) string {
	w.Helper()
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	message := "this test needs " + strings.Join(programs, " or ") + " on the PATH"
	if os.Getenv("CI") != "" {
		w.Fatal(message)
	}
	w.Skip(message)
	return ""
}

// Browser is a page in a real Chromium. Selectors are Playwright's. A step that fails ends the test,
// and so does a page that has thrown an error or broken its Content-Security-Policy.
type Browser struct {
	world   *World
	steps   *jsontext.Encoder
	results *jsontext.Decoder
}

// Browser starts one, with an empty profile.
func (w *World) Browser() *Browser {
	w.Helper()
	chromium := w.Need("chromium", "chromium-browser", "google-chrome")
	cmd := w.Program(w.Node("browser.ts", chromium, strconv.FormatInt(testserver.Patience.Milliseconds(), 10))...)
	stdin, err := cmd.StdinPipe()
	w.Must(err)
	stdout, err := cmd.StdoutPipe()
	w.Must(err)
	process := w.Background(cmd)
	b := &Browser{w, jsontext.NewEncoder(stdin), jsontext.NewDecoder(stdout)}
	w.Cleanup(func() {
		if errors := b.step("errors"); errors != "" {
			w.Errorf("the page reported: %s", errors)
		}
		stdin.Close()
		process.Wait()
	})
	return b
}

func (b *Browser) step(words ...string) string {
	b.world.Helper()
	var result struct {
		Value string `json:"value"`
		Error string `json:"error"`
	}
	b.world.Must(json.MarshalEncode(b.steps, words))
	b.world.Must(json.UnmarshalDecode(b.results, &result))
	if result.Error != "" {
		b.world.Fatalf("%q: %s", words, result.Error)
	}
	return result.Value
}

// Open goes to an address.
func (b *Browser) Open(url string) { b.step("open", url) }

// NewProfile goes on in a page that shares nothing with the earlier ones.
func (b *Browser) NewProfile() { b.step("newProfile") }

// Resize sets the size of the window.
func (b *Browser) Resize(width, height int) {
	b.step("resize", strconv.Itoa(width), strconv.Itoa(height))
}

// Await waits until something that the selector matches is visible.
func (b *Browser) Await(selector string) { b.step("await", selector) }

// Click waits for the one element that the selector matches, and clicks it.
func (b *Browser) Click(selector string) { b.step("click", selector) }

// Fill replaces the text in a box.
func (b *Browser) Fill(selector, text string) { b.step("fill", selector, text) }

// Press presses a key, such as "Tab".
func (b *Browser) Press(key string) { b.step("press", key) }

// Evaluate returns the value of a JavaScript expression, as a string. It waits for a promise.
func (b *Browser) Evaluate(script string) string { return b.step("evaluate", script) }

// Text is all that the page shows.
func (b *Browser) Text() string { return b.Evaluate("document.body.innerText") }

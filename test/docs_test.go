//go:build unix

package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

var (
	fence = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// commandLine finds holdfast's arguments, up to a comment or the shell's next operator.
	commandLine = regexp.MustCompile(`(?m)^(?:\$ )?(?:\w+=\S+ +)*(?:holdfast|go run \./cmd/holdfast) (.*?)(?: +[#|&<>].*)?$`)
	// needsMore matches an example that needs another host, a variable, a PLACEHOLDER filled in or a person, or that never ends.
	needsMore = regexp.MustCompile(`\w=|\$\w|\b[A-Z]{4,}\b|--(url|listen|nats|config|watch|follow)|holdfast (login|logout|ui|acp|stdio)\b|add .*://`)
	remark    = regexp.MustCompile(`(?m) +#.*$`)
	printed   = regexp.MustCompile(`(?m)^[^$\n].*$`) // in a transcript
	configKey = regexp.MustCompile(`"(mcpServers|principals|limits|audit|toolSearch)":`)
)

// eachPage runs a test on the README and on each page of the manual.
func eachPage(t *testing.T, test func(t *testing.T, path, text string)) {
	t.Parallel()
	pages, _ := filepath.Glob("../docs/*.md") // fails only for a bad pattern
	for _, path := range append(pages, "../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, path, string(text)) })
	}
}

// blocks returns a page's code blocks in those languages.
func blocks(page string, languages ...string) (found []string) {
	for _, block := range fence.FindAllStringSubmatch(page, -1) {
		if slices.Contains(languages, block[1]) {
			found = append(found, strings.ReplaceAll(block[2], "\\\n", ""))
		}
	}
	return found
}

func TestDocsCommandsWork(t *testing.T) {
	eachPage(t, func(t *testing.T, _, page string) {
		scripts := blocks(page, "sh")
		for _, transcript := range blocks(page, "console") {
			scripts = append(scripts, printed.ReplaceAllString(transcript, ""))
		}
		for _, block := range scripts {
			if lines := commandLine.FindAllStringSubmatch(block, -1); lines != nil {
				t.Run(lines[0][1], func(t *testing.T) { runExample(readersLaptop(t), block, lines) })
			}
		}
	})
}

// readersLaptop is the laptop of someone who has a server in holdfast's config and another in a client's.
// Its npx runs the test server, whatever it is asked for.
func readersLaptop(t *testing.T) *rig.World {
	w := laptop(t)
	npx := w.Write("bin/npx", "#!/bin/sh\nexec "+shellquote.Join(w.Command(testserver.Script{})...))
	w.Must(os.Chmod(npx, 0o700))
	w.Env = append(w.Env, "PATH="+w.Path("bin")+":"+os.Getenv("PATH"))
	w.Configure(rig.Object{"mcpServers": rig.Object{"files": w.Server(testserver.Script{})}})
	w.Write(".cursor/mcp.json", oneServer(w))
	return w
}

// runExample runs a block's commands in order. Of those that cannot run here, holdfast checks the name and flags.
func runExample(w *rig.World, block string, lines [][]string) {
	for _, line := range lines {
		args, err := shellquote.Split(line[1])
		w.Must(err)
		switch {
		case strings.Contains(block, "export ") || needsMore.MatchString(remark.ReplaceAllString(line[0], "")):
			w.WantIn(w.Run(slices.Insert(args, 1, "--help")...), "holdfast "+args[0])
		case args[0] == "serve":
			tryServe(w, args[1:])
		case args[0] == "import":
			w.WantIn(w.Run(append(args, "--yes")...), "Restart your clients")
		default:
			w.Run(args...)
		}
	}
}

// tryServe runs serve, and calls a tool with the token that it prints, if it prints one.
func tryServe(w *rig.World, args []string) {
	g := w.Serve(args...)
	w.Eventually("serve to print its URL", func() bool { return strings.Contains(w.Output(), "serving "+g.URL) })
	if slices.Contains(args, "--") {
		header := regexp.MustCompile(`Authorization: Bearer (\S+)\n`)
		w.Eventually("serve to print its token", func() bool { return header.MatchString(w.Output()) })
		token := header.FindStringSubmatch(w.Output())[1]
		w.WantIn(w.Run("call", "--url", g.Base, "--token", token, "default", "echo", `{"text": "hello"}`), "hello")
	}
	g.Signal(syscall.SIGINT)
	if code := g.Wait(); code != 0 {
		w.Fatalf("serve exited with %d", code)
	}
}

func TestDocsConfigsLoad(t *testing.T) {
	eachPage(t, func(t *testing.T, _, page string) {
		for _, block := range blocks(page, "json", "jsonc") {
			if key := configKey.FindStringSubmatch(block); key != nil {
				t.Run(key[1], func(t *testing.T) {
					w := laptop(t)
					w.Configure(block)
					w.Run("status") // its daemon would refuse a broken config, and contacts no server or provider
				})
			}
		}
	})
}

func TestDocsLinksResolve(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`) // with a colon, it is not relative
	eachPage(t, func(t *testing.T, path, page string) {
		for _, found := range link.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
			target, anchor := path, found[2]
			if found[1] != "" {
				target = filepath.Join(filepath.Dir(path), found[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Error(err)
			} else if anchor != "" && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s has no heading #%s", target, anchor)
			}
		}
	})
}

// anchors returns the names by which GitHub links to a page's headings.
func anchors(t *testing.T, path string) (names []string) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	heading, punctuation := regexp.MustCompile(`(?m)^#+ (.*)$`), regexp.MustCompile(`[^\w -]`)
	for _, found := range heading.FindAllStringSubmatch(string(page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return names
}

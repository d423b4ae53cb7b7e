package cli

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A style is the parameter of a terminal's "select graphic rendition" sequence.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// paint styles text for a terminal, and leaves it alone anywhere else.
func (a *app) paint(s style, text string) string {
	if !a.colour || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func formatJSON(value any) ([]byte, error) {
	return json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

func (a *app) printJSON(value any) error {
	data, err := formatJSON(value)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.stdout, "%s\n", escapeControls(data))
	return err
}

// escapeControls escapes the characters that JSON allows in a string, but that a terminal acts on.
func escapeControls(data []byte) []byte {
	escaped := make([]byte, 0, len(data))
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r > '~' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = append(escaped, data[:size]...)
		}
		data = data[size:]
	}
	return escaped
}

// excerpt is the start of text's first line, at most width characters of it.
func excerpt(text string, width int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if utf8.RuneCountInString(line) <= width {
		return line
	}
	return string([]rune(line)[:width-1]) + "…"
}

// brief is a duration in its largest whole unit.
func brief(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(0, d/time.Second))
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}

func byteSize[N int | uint64](n N) string {
	switch {
	case n >= 1<<20:
		return fmt.Sprintf("%d MiB", n>>20)
	case n >= 1<<10:
		return fmt.Sprintf("%d KiB", n>>10)
	}
	return fmt.Sprintf("%d B", n)
}

// count is n with a noun in the right number.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// printLine prints one of a stream of values, as a line of JSON.
func (a *app) printLine(value any) {
	fmt.Fprintf(a.stdout, "%s\n", escapeControls(wire.Marshal(value)))
}

// indented is [wire.Printable] for text whose later lines must not pass for holdfast's own.
func indented(text string) string {
	return strings.ReplaceAll(wire.Printable(strings.TrimRight(text, "\n")), "\n", "\n    ")
}

func (a *app) clock(t time.Time) string {
	return a.paint(faint, t.Local().Format(time.Stamp))
}

// fromHome writes a path in the home folder as people do.
func fromHome(path string) string {
	home, _ := os.UserHomeDir()
	if rest, err := filepath.Rel(home, path); home != "" && err == nil && filepath.IsLocal(rest) {
		return filepath.Join("~", rest)
	}
	return path
}

package document

import (
	"encoding/json/jsontext"
	"regexp"
	"strings"
)

// A Member is a key, and its value as it is to be written.
type Member struct {
	Key    string `json:"key"`
	Source string `json:"source"`
}

// Quote returns s as a string of both JSON and TOML.
func Quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // bad UTF-8 is replaced
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

// List returns a list of strings, of both JSON and TOML.
func List(items ...string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// Object returns an object on one line, in d's language.
func (d *Document) Object(members ...Member) string {
	pairs := make([]string, len(members))
	for i, member := range members {
		pairs[i] = d.pair(member)
	}
	return "{ " + strings.Join(pairs, ", ") + " }"
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func (d *Document) pair(m Member) string {
	switch {
	case !d.toml:
		return Quote(m.Key) + ": " + m.Source
	case bareKey.MatchString(m.Key):
		return m.Key + " = " + m.Source
	}
	return Quote(m.Key) + " = " + m.Source
}

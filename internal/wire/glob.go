package wire

import (
	"slices"
	"strings"
)

// Match reports whether name fits any of the patterns, in which * stands for any
// run of characters. Unlike in path.Match, slashes and brackets are plain: tools have them in their names.
func Match(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return match(pattern, name) })
}

func match(pattern, name string) bool {
	part, pattern, starred := strings.Cut(pattern, "*")
	if !starred {
		return name == part
	}
	name, ok := strings.CutPrefix(name, part)
	for ok {
		if part, pattern, starred = strings.Cut(pattern, "*"); !starred {
			return strings.HasSuffix(name, part)
		}
		_, name, ok = strings.Cut(name, part)
	}
	return false
}

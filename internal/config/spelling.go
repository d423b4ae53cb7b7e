package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// nearest returns the known key for which key is probably a slip, or "".
func nearest(key string, known map[string]reflect.Value) string {
	fold := func(s string) string { return separators.Replace(strings.ToLower(s)) }
	typed, best, least := fold(key), "", 3
	for _, candidate := range slices.Sorted(maps.Keys(known)) {
		meant := fold(candidate)
		allowed := 1
		if len(meant) >= len("approve") {
			allowed = 2
		}
		if max(len(typed)-len(meant), len(meant)-len(typed)) > allowed {
			continue
		}
		if d := distance(typed, meant); d <= allowed && d < least {
			best, least = candidate, d
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours
// that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-2][j-2])
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}

package gateway

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdfast-mcp/holdfast/pool"
)

func TestNamesAreLegalDistinctAndLeadBack(t *testing.T) {
	legal := regexp.MustCompile(`^[A-Za-z0-9_-]{1,46}$`)
	awkward := rapid.OneOf(rapid.StringMatching(`[ab_./é-]{1,5}`), rapid.StringMatching(`a{18,50}[ab_]`))
	rapid.Check(t, func(t *rapid.T) {
		taken := map[string]bool{}
		for _, server := range rapid.SliceOfNDistinct(awkward, 1, 5, rapid.ID).Draw(t, "servers") {
			var items []pool.Item
			for _, name := range rapid.SliceOfNDistinct(awkward, 1, 8, rapid.ID).Draw(t, "tools") {
				items = append(items, pool.Item{Name: name})
			}
			labels := label(server, items)
			for _, item := range items {
				name := labels.qualified[item.Name]
				if !legal.MatchString(name) || taken[name] || !mayOwn(server, name) || labels.own[name] != item.Name {
					t.Fatalf("%q of %q became %q", item.Name, server, name)
				}
				taken[name] = true
			}
		}
	})
}

func TestAToolCannotTakeItsNeighboursAlteredName(t *testing.T) {
	altered := qualify("s", "a.b")
	labels := label("s", []pool.Item{{Name: "a.b"}, {Name: altered[len("s__"):]}})
	if len(labels.own) != 2 || labels.own[altered] == "a.b" {
		t.Errorf("got %v", labels.own)
	}
}

func TestMayReach(t *testing.T) {
	for _, c := range []struct {
		allow, deny string
		want        bool
	}{
		{"*", "", true},
		{"files__read", "", true},
		{"fi*", "", true},
		{"*__read", "", true},
		{"*read*", "", true},
		{"files", "", false},
		{"*", "files__write", true},
		{"*", "files__*", false},
		{"*", "f*", false},
		{"filesystem__*", "", false},
		{"git*", "", false},
	} {
		if p := (Principal{Allow: []string{c.allow}, Deny: []string{c.deny}}); p.MayReach("files") != c.want {
			t.Errorf("allow %q, deny %q: want %t", c.allow, c.deny, c.want)
		}
	}
}

func TestAServersNameDoesNotLendItAnothersGrant(t *testing.T) {
	p := Principal{Allow: []string{"files__*", "git__lab__*"}}
	for server, want := range map[string]bool{"files": true, "files__private": false, "files_": false, "git__lab": true} {
		if p.MayUse(server, "read") != want || p.MayReach(server) != want {
			t.Errorf("%s: want %t", server, want)
		}
	}
}

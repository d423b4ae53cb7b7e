package search

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestRanking(t *testing.T) {
	documents := [][]Document{
		{
			{Name: "read_file", Description: "Read the contents of a file.", Parameters: "path"},
			{Name: "move_file", Description: "Move or rename files.", Parameters: "source destination"},
		},
		{
			{Name: "createIssue", Description: "Open an issue on GitHub, with a file attached if need be.", Parameters: "title labels"},
			{Name: "weather", Description: "查询天气"},
		},
	}
	indexes := []*Index{NewIndex(documents[0]), NewIndex(documents[1])}
	find := func(query string, most int, hidden string) (names []string) {
		for _, hit := range Best(indexes, query, most, func(h Hit) bool { return documents[h.Index][h.Document].Name != hidden }) {
			names = append(names, documents[hit.Index][hit.Document].Name)
		}
		return names
	}
	for query, want := range map[string]string{
		"reading files": "read_file", "renaming": "move_file", "create issues": "createIssue",
		"github": "createIssue", "destination": "move_file", "天气": "weather",
	} {
		if got := find(query, 1, ""); !slices.Equal(got, []string{want}) {
			t.Errorf("%q found %v, want %s", query, got, want)
		}
	}
	if got := find("file", 5, "read_file"); !slices.Equal(got, []string{"move_file", "createIssue"}) {
		t.Errorf("a name must outrank a mention, and a hidden tool must not show: %v", got)
	}
	if got := find("nothing fits", 5, ""); got != nil {
		t.Errorf("found %v", got)
	}
}

func BenchmarkFiveThousandTools(b *testing.B) {
	vocabulary := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 1, 5000)
	text := func(n int) string {
		var words []string
		for range n {
			words = append(words, fmt.Sprint("w", vocabulary.Uint64()))
		}
		return strings.Join(words, " ")
	}
	indexes := make([]*Index, 50)
	for i := range indexes {
		documents := make([]Document, 100)
		for d := range documents {
			documents[d] = Document{text(3), text(40), text(30)}
		}
		indexes[i] = NewIndex(documents)
	}
	for b.Loop() {
		Best(indexes, "w0 w1 w7 w300 w2", 10, func(Hit) bool { return true })
	}
}

func TestAToolAskedForByNameComesFirst(t *testing.T) {
	indexes := []*Index{NewIndex([]Document{
		{Name: "read_files", Description: "Read a file, or read many files."},
		{Name: "read_file", Description: "Deprecated, and kept only for the sake of older clients."},
	})}
	for _, query := range []string{"read_file", " Read_File ", "disk__read_file"} {
		if hits := Best(indexes, query, 1, func(Hit) bool { return true }); len(hits) != 1 || hits[0].Document != 1 {
			t.Errorf("%q found %v", query, hits)
		}
	}
}

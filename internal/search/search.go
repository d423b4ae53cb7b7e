// Package search ranks tools against a query, by BM25 over their names, descriptions and parameters.
package search

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// Document is the searchable text of one tool.
type Document struct {
	Name, Description, Parameters string
}

// How much one use of a word counts in each field.
const (
	nameWeight        = 6
	descriptionWeight = 2
	parameterWeight   = 1
)

// The usual constants of BM25: how soon repeats stop counting, and how much a long text is held against a tool.
const (
	saturation    = 1.2 * descriptionWeight
	lengthPenalty = 0.5
)

// exactName puts a tool that is asked for by name above any that only has the words.
const exactName = 1e6

// mostQueryWords bounds the work of one query.
const mostQueryWords = 32

// An Index holds one server's tools, so that a change to one server rebuilds no other's.
type Index struct {
	postings map[string][]posting
	named    map[string]int // documents, by their names in lower case
	lengths  []float64
	total    float64
}

type posting struct {
	document int
	weight   float64
}

// NewIndex indexes documents.
func NewIndex(documents []Document) *Index {
	index := &Index{postings: map[string][]posting{}, named: map[string]int{}, lengths: make([]float64, len(documents))}
	stems := map[string]string{}
	for i, d := range documents {
		index.named[strings.ToLower(d.Name)] = i
		for weight, text := range map[float64]string{nameWeight: d.Name, descriptionWeight: d.Description, parameterWeight: d.Parameters} {
			for word := range words(text) {
				if stems[word] == "" {
					stems[word] = english.Stem(word, false)
				}
				index.add(stems[word], i, weight)
			}
		}
	}
	return index
}

func (index *Index) add(term string, document int, weight float64) {
	list := index.postings[term]
	if len(list) == 0 || list[len(list)-1].document != document {
		list = append(list, posting{document: document})
		index.postings[term] = list
	}
	list[len(list)-1].weight += weight
	index.lengths[document] += weight
	index.total += weight
}

// A Hit is a document that has some word of the query.
type Hit struct {
	Index, Document int
	score           float64
}

// Best returns the most fitting documents among those that keep accepts, best first.
func Best(indexes []*Index, query string, most int, keep func(Hit) bool) []Hit {
	var documents, total float64
	for _, index := range indexes {
		documents, total = documents+float64(len(index.lengths)), total+index.total
	}
	terms := weigh(indexes, query, documents)
	name := strings.ToLower(strings.TrimSpace(query))
	_, unqualified, _ := strings.Cut(name, "__")
	var best []Hit
	var scores []float64
	for i, index := range indexes {
		scores = append(scores[:0], make([]float64, len(index.lengths))...)
		for _, t := range terms {
			for _, p := range index.postings[t.stem] {
				length := 1 - lengthPenalty + lengthPenalty*index.lengths[p.document]*documents/total
				scores[p.document] += t.rarity * p.weight / (p.weight + saturation*length)
			}
		}
		for _, name := range []string{name, unqualified} {
			if document, ok := index.named[name]; ok {
				scores[document] += exactName
			}
		}
		for document, score := range scores {
			hit := Hit{i, document, score}
			if score > 0 && (len(best) < most || score > best[most-1].score) && keep(hit) {
				best = append(best, hit)
				slices.SortStableFunc(best, func(a, b Hit) int { return cmp.Compare(b.score, a.score) })
				best = best[:min(len(best), most)]
			}
		}
	}
	return best
}

type term struct {
	stem   string
	rarity float64
}

func weigh(indexes []*Index, query string, documents float64) (terms []term) {
	for word := range words(query) {
		if len(terms) == mostQueryWords {
			break
		}
		stem, having := english.Stem(word, false), 0.0
		for _, index := range indexes {
			having += float64(len(index.postings[stem]))
		}
		terms = append(terms, term{stem, math.Log(1 + (documents-having+0.5)/(having+0.5))})
	}
	return terms
}

// words splits prose, snake_case and camelCase alike. Scripts that have no spaces give a word for each character.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			start, previous := 0, rune(0)
			for i, r := range field {
				if i > 0 && (unicode.IsLower(previous) && unicode.IsUpper(r) || isIdeograph(previous) || isIdeograph(r)) {
					if !yield(strings.ToLower(field[start:i])) {
						return
					}
					start = i
				}
				previous = r
			}
			// "GitHub" must also be found by "github".
			if !yield(strings.ToLower(field[start:])) || start > 0 && !yield(strings.ToLower(field)) {
				return
			}
		}
	}
}

func isIdeograph(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)
}

package document

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func parse(t *testing.T, path, text string) *Document {
	t.Helper()
	doc, err := Parse(path, []byte(text))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return doc
}

func apply(t *testing.T, doc *Document, edit Edit) *Document {
	t.Helper()
	edited, err := doc.Apply(edit)
	if err != nil {
		t.Fatalf("%v, editing:\n%s", err, doc.Data)
	}
	return edited
}

func TestInsertAndRemoveAreInverse(t *testing.T) {
	for _, test := range []struct{ path, before, after string }{
		{"a.json", `{"s":{"a":1}}`, `{"s":{"a":1, "new": 0}}`},
		{"a.json", `{"s":{"a":1,"b":2,}}`, `{"s":{"a":1, "new": 0,"b":2,}}`},
		{"a.json", "{\"s\":{\n\t\"a\":1 // why, then\n}}", "{\"s\":{\n\t\"a\":1, // why, then\n\t\"new\": 0\n}}"},
		{"a.json", "{\"s\":{\r\n \"a\":1, /* x */\r\n}}", "{\"s\":{\r\n \"a\":1, /* x */\r\n \"new\": 0,\r\n}}"},
		{"a.toml", "[s]\na = 1 # why\nb = 2", "[s]\na = 1 # why\nnew = 0\nb = 2"},
		{"a.toml", "\ufeffs . a = [\r\n1]\r\n", "\ufeffs . a = [\r\n1]\r\ns . new = 0\r\n"},
		{"a.toml", "s = { a = 1 }", "s = { a = 1, new = 0 }"},
		{"a.toml", "t = 1\ns.a = 1", "t = 1\ns.a = 1\ns.new = 0"},
	} {
		doc := parse(t, test.path, test.before)
		doc = apply(t, doc, doc.Root.Get("s", "a").InsertAfter(Member{"new", "0"}))
		if string(doc.Data) != test.after {
			t.Errorf("inserting gave %q, want %q", doc.Data, test.after)
		}
		if doc = apply(t, doc, doc.Root.Get("s", "new").Remove()); string(doc.Data) != test.before {
			t.Errorf("removing gave %q, want %q", doc.Data, test.before)
		}
	}
}

func TestRemoveATable(t *testing.T) {
	doc := parse(t, "a.toml", "[s]\na = 1\n[s.env]\nK = 'v'\n# stays\n[other]\n[s.env.deep]\nL = 2\n")
	if got, want := doc.Root.Get("s", "env").Source(), "{ K = 'v', deep = { L = 2 } }"; got != want {
		t.Errorf("the table reads %s, want %s", got, want)
	}
	doc = apply(t, doc, doc.Root.Get("s", "env").Remove())
	if want := "[s]\na = 1\n# stays\n[other]\n"; string(doc.Data) != want {
		t.Errorf("got %q, want %q", doc.Data, want)
	}
}

// scatter joins tokens with random blanks and comments, and drops optional commas at random.
func scatter(random *rand.Rand, tokens string, gaps []string) string {
	var text strings.Builder
	for token := range strings.FieldsSeq(tokens) {
		if token != ",?" || random.IntN(2) == 0 {
			text.WriteString(strings.TrimSuffix(token, "?"))
		}
		if token != "=" && token != "s" && !strings.HasPrefix(token, "k") { // TOML keeps a pair on one line
			text.WriteString(gaps[random.IntN(len(gaps))])
		}
	}
	return text.String()
}

func TestEditsInAnyLayout(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		checkEdits(t, parse(t, "a.json", scatter(random, `{ "s" : { "k1" : [ "x" , "y" ,? ] , "k2" : [ ] , "k3" : "//" ,? } }`,
			[]string{"", "", " ", "\n", "\r\n  ", " // note, \"]\n", "/* note,\n} */", " /* note */ "})))
		checkEdits(t, parse(t, "a.toml", scatter(random, `s = { k1 = [ "x" , 'y' ,? ] , k2 = [ ] , k3 = "#" ,? }`,
			[]string{"", "", " ", "\n", "\r\n  ", " # note, \"]\n"})))
	}
}

func checkEdits(t *testing.T, doc *Document) {
	t.Helper()
	keys := []string{"k1", "k2", "k3"}
	wantKeys := func(edited *Document, want []string) {
		t.Helper()
		var got []string
		for _, n := range edited.Root.Get("s").Children() {
			got = append(got, n.Key)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got the keys %q, want %q, from %q to %q", got, want, doc.Data, edited.Data)
		}
	}
	wantRestored := func(edited *Document) {
		t.Helper()
		if string(edited.Data) != string(doc.Data) {
			t.Fatalf("%q came back as %q", doc.Data, edited.Data)
		}
	}
	for i, key := range keys {
		n := doc.Root.Get("s", key)
		wantKeys(apply(t, doc, n.Remove()), slices.Delete(slices.Clone(keys), i, i+1))

		edited := apply(t, doc, n.InsertAfter(Member{"new", "0"}))
		wantKeys(edited, slices.Insert(slices.Clone(keys), i+1, "new"))
		wantRestored(apply(t, edited, edited.Root.Get("s", "new").Remove()))

		if n.Is(Array) {
			edited = apply(t, doc, n.Prepend(`"a"`, `"b"`))
			wantRestored(apply(t, edited, edited.Root.Get("s", key).DropFirst(2)))
		}
	}
}

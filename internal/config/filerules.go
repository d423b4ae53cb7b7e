package config

import (
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

// fileRules are what a client's file says about its servers outside their entries.
type fileRules struct {
	dir, workspace string
	inputs         map[string]string // VS Code: the default of each input that has one

	allowed     []string // Gemini: the only servers to use; nil for all
	excluded    []string // Gemini: servers not to use
	hiddenTools []string // Gemini: as TOOL or SERVER__TOOL
	deniedTools []string // opencode: globs on SERVER_TOOL
}

func readFileRules(doc *document.Document) (*fileRules, error) {
	root := doc.Root
	r := &fileRules{dir: filepath.Dir(doc.Path), workspace: workspaceOf(doc.Path), inputs: map[string]string{}}
	for _, input := range slices.Concat(root.Get("inputs").Children(), root.Get("mcp", "inputs").Children()) {
		if fallback := input.Get("default"); fallback != nil {
			r.inputs[textOf(input.Get("id"))] = fallback.Text
		}
	}
	// No client reads more from this file, and a stranger's could make much work.
	if filepath.Base(doc.Path) == workspaceFile {
		return r, nil
	}
	return r, r.readRestrictions(root)
}

func (r *fileRules) readRestrictions(root *document.Node) error {
	for _, rule := range slices.Concat(root.Get("tools").Children(), root.Get("permission").Children()) {
		if rule.Text == "false" || rule.Text == "deny" {
			r.deniedTools = append(r.deniedTools, rule.Key)
		}
	}
	for _, rule := range root.Get("permissions").Children() {
		if textOf(rule.Get("effect")) == "deny" {
			r.deniedTools = append(r.deniedTools, textOf(rule.Get("action")))
		}
	}
	// Each of Gemini's lists has an older name too.
	for _, list := range []struct {
		into *[]string
		node *document.Node
	}{
		{&r.allowed, root.Get("allowMCPServers")}, {&r.allowed, root.Get("mcp", "allowed")},
		{&r.excluded, root.Get("excludeMCPServers")}, {&r.excluded, root.Get("mcp", "excluded")},
		{&r.hiddenTools, root.Get("excludeTools")}, {&r.hiddenTools, root.Get("tools", "exclude")},
	} {
		if list.node == nil {
			continue
		}
		var names []string
		if err := decode(list.node, reflect.ValueOf(&names).Elem()); err != nil {
			return err
		}
		*list.into = append(*list.into, names...)
	}
	return nil
}

func (r *fileRules) restrict(e *Entry, server string, d *dialect) {
	if slices.Contains(r.excluded, server) || r.allowed != nil && !slices.Contains(r.allowed, server) {
		e.Disabled = true
	}
	for _, tool := range r.hiddenTools {
		e.ExcludeTools = append(e.ExcludeTools, strings.TrimPrefix(tool, server+"__"))
	}
	if d == opencode {
		for _, glob := range r.deniedTools {
			// holdfast's globs have no ?, and hiding too much is the safe side.
			e.ExcludeTools = append(e.ExcludeTools, afterPrefix(strings.ReplaceAll(glob, "?", "*"), server+"_")...)
		}
	}
}

// afterPrefix returns globs for what follows prefix in the names that glob matches.
func afterPrefix(glob, prefix string) []string {
	// Step through prefix, keeping each place in glob that it can reach.
	places := []int{0}
	for _, c := range []byte(prefix) {
		var next []int
		for _, i := range places {
			for ; i < len(glob) && glob[i] == '*'; i++ {
				next = append(next, i)
			}
			if i < len(glob) && glob[i] == c {
				next = append(next, i+1)
			}
		}
		slices.Sort(next)
		places = slices.Compact(next)
	}
	var rests []string
	for _, i := range places {
		rests = append(rests, glob[i:])
	}
	return rests
}

const inputPrefix = "HOLDFAST_INPUT_"

var (
	inputOrFile    = regexp.MustCompile(`\$\{(input|file):([^{}]+)\}`)
	notInVariables = regexp.MustCompile(`[^A-Z0-9]`)
)

// anchor rewrites the placeholders whose meaning depends on the file. There is
// nobody to ask for an input, so a variable gives it.
func (r *fileRules) anchor(s string) string {
	return inputOrFile.ReplaceAllStringFunc(s, func(match string) string {
		kind, name, _ := strings.Cut(match[2:len(match)-1], ":")
		if kind == "file" {
			if !strings.HasPrefix(name, "~") {
				name = within(r.dir, name)
			}
			return "${file:" + name + "}"
		}
		variable := inputPrefix + notInVariables.ReplaceAllString(strings.ToUpper(name), "_")
		if fallback, ok := r.inputs[name]; ok {
			variable += ":-" + fallback
		}
		return "${" + variable + "}"
	})
}

package test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func awaitTools(w *rig.World, c *rig.Client, names ...string) {
	w.Helper()
	w.Eventually(fmt.Sprint(names, " are listed"), func() bool {
		listed := c.Tools()
		return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(listed, name) })
	})
}

func TestAwkwardCataloguesAreListedWholeOnOnePage(t *testing.T) {
	for name, script := range map[string]testserver.Script{
		"many pages":              {PageSize: 2},
		"a cursor that repeats":   {PageSize: 5, LoopCursor: true},
		"malformed tools":         {RawTools: []string{`7`, `{"name":7}`, `{"description":"no name"}`, `{"name":"bad","inputSchema":"text"}`}},
		"no prompts or resources": {BrokenLists: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			g := w.Open(rig.Object{"mcpServers": rig.Object{"plain": w.Server(testserver.Script{}), "odd": w.Server(script)}})
			awaitTools(w, w.Connect(g.URL), "plain__echo", "odd__echo")
			if got, want := w.Connect(g.URL+"/odd").Tools(), w.Connect(g.URL+"/plain").Tools(); !slices.Equal(got, want) {
				t.Errorf("listed %v, want %v", got, want)
			}
			for method, field := range map[string]string{"prompts/list": "prompts", "resources/list": "resources"} {
				if m := w.Connect(g.URL).Request(method, nil); m.Get("result", field, 0) == nil {
					t.Errorf("%s: %v", method, m)
				}
			}
		})
	}
}

func TestADroppedToolIsReported(t *testing.T) {
	w := rig.New(t)
	g := w.OpenOne(w.Server(testserver.Script{RawTools: []string{`{"name":"misshapen","inputSchema":"text"}`}}))
	wantServing(w, w.Connect(g.URL))
	w.WantIn(w.Run("logs", "s"), "misshapen")
}

func TestSlowAndMissingServersHideNoOther(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Open(rig.Object{"mcpServers": rig.Object{
		"good":    w.Server(testserver.Script{}),
		"slow":    w.Server(testserver.Script{StartDelay: time.Hour}),
		"missing": rig.Object{"command": "no-such-program"},
	}}).URL)
	awaitTools(w, c, "good__echo")
	w.WantText(c.Call("good__echo", rig.Object{"text": "hello"}), "hello")
}

func TestACachedCatalogueNeedsNoServer(t *testing.T) {
	w := rig.New(t)
	g := w.OpenOne(w.Server(testserver.Script{FailWhile: w.Path("broken")}))
	c := w.Connect(g.URL)
	wantServing(w, c)
	before := c.Tools()
	w.Run("stop")
	g.Wait()
	w.Write("broken", "")
	g.Crash()
	if after := w.Connect(g.URL).Tools(); !slices.Equal(after, before) {
		t.Errorf("listed %v, want %v", after, before)
	}
}

func TestANewToolWorksForAClientThatNeverListsAgain(t *testing.T) {
	w := rig.New(t)
	c := w.Connect(w.Open(rig.Object{"mcpServers": rig.Object{"s": w.Server(testserver.Script{})}}).URL)
	w.WantText(c.Call("s__grow", rig.Object{"text": "fresh"}), "grown")
	w.WantText(c.Call("s__fresh", nil), "fresh")
}

func TestADisabledServerListsNothingAtItsOwnEndpoint(t *testing.T) {
	w := rig.New(t)
	g := w.Open(rig.Object{"mcpServers": rig.Object{"s": w.Server(testserver.Script{}, rig.Object{"disabled": true})}})
	if m := w.Connect(g.URL+"/s").Request("tools/list", nil); m.Result == nil || m.Get("result", "tools", 0) != nil {
		t.Errorf("got %v", m)
	}
}

func TestGeneratedNamesAreSafeDistinctAndStable(t *testing.T) {
	w := rig.New(t)
	long := strings.Repeat("long", 20)
	awkward := map[string][]string{
		"a":         {"b__c", "files.read", "files/read", "files_read", "café", long + "1", long + "2"},
		"a__b":      {"c"},
		"my server": {"files.read"},
		"my.server": {"files.read"},
		long:        {"c"},
	}
	servers := rig.Object{}
	var want []string
	for server, tools := range awkward {
		servers[server] = w.Server(testserver.Script{ExtraTools: tools}, rig.Object{"includeTools": tools})
		want = append(want, tools...)
	}
	g := w.Open(rig.Object{"mcpServers": servers})

	// Each of these tools answers with the name that its server knows it by.
	routes := func() map[string]string {
		c, found := w.Connect(g.URL), map[string]string{}
		w.Eventually("every tool is listed", func() bool { return len(c.Tools()) == len(want) })
		for _, name := range c.Tools() {
			if found[name] = c.Call(name, nil).Text(); !regexp.MustCompile(`^[A-Za-z0-9_-]{1,46}$`).MatchString(name) {
				t.Errorf("a model would refuse the name %q", name)
			}
		}
		return found
	}
	before := routes()
	if slices.Sort(want); !slices.Equal(slices.Sorted(maps.Values(before)), want) {
		t.Errorf("the names lead to %v, want each of %v", before, want)
	}
	g.Crash()
	if after := routes(); !maps.Equal(after, before) {
		t.Errorf("after a restart the names are %v, not %v", after, before)
	}
}

package pool_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/pool"
)

// Unless a test says otherwise, its one server is named "s".

type args = map[string]any

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// run returns a pool that runs until the test ends.
func run(tb testing.TB, options pool.Options) *pool.Pool {
	p := pool.New(options)
	stopped := make(chan error, 1)
	go func() { stopped <- p.Run(tb.Context()) }()
	tb.Cleanup(func() { must(tb, <-stopped) })
	return p
}

func viewOf(tb testing.TB, p *pool.Pool, options pool.ViewOptions, servers ...pool.Server) *pool.View {
	tb.Helper()
	v := p.View(options)
	must(tb, v.SetServers(servers))
	return v
}

func toolCall(tb testing.TB, tool string, arguments any) pool.Request {
	tb.Helper()
	request, err := client.NewToolCall(tool, arguments)
	must(tb, err)
	return pool.Request{Request: request}
}

func finish(tb testing.TB, call *pool.Call) (string, error) {
	reply, err := client.Drive(tb.Context(), call, client.Host{})
	if err != nil {
		return "", err
	}
	return textOf(client.ParseToolResult(reply))
}

func callTool(ctx context.Context, v *pool.View, tool string, arguments any) (string, error) {
	return textOf(v.CallTool(ctx, "s", tool, arguments, client.Host{}))
}

func textOf(result *client.ToolResult, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return result.Text(), nil
}

func wantText(tb testing.TB, v *pool.View, tool string, arguments any, want string) {
	tb.Helper()
	if got, err := callTool(tb.Context(), v, tool, arguments); err != nil || got != want {
		tb.Errorf("%s gave %q, %v; want %q", tool, got, err, want)
	}
}

func wantError(tb testing.TB, v *pool.View, tool string, arguments any, want error, words string) {
	tb.Helper()
	if got, err := callTool(tb.Context(), v, tool, arguments); !errors.Is(err, want) || !strings.Contains(err.Error(), words) {
		tb.Errorf("%s gave %q, %v; want %q with %q", tool, got, err, want, words)
	}
}

func want[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantAll[T comparable](tb testing.TB, what string, got []T, want ...T) {
	tb.Helper()
	if !slices.Equal(got, want) {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// status returns the pool's only status.
func status(tb testing.TB, p *pool.Pool) pool.Status {
	tb.Helper()
	all := p.Status()
	if len(all) != 1 {
		tb.Fatalf("want one status, got %+v", all)
	}
	return all[0]
}

func catalog(tb testing.TB, v *pool.View) *pool.Catalog {
	tb.Helper()
	c, err := v.Catalog(tb.Context(), "s")
	must(tb, err)
	return c
}

func prepare(tb testing.TB, v *pool.View) *pool.Snapshot {
	tb.Helper()
	snapshot, err := v.Prepare(tb.Context())
	must(tb, err)
	return snapshot
}

func names(items []pool.Item) (all []string) {
	for _, item := range items {
		all = append(all, item.Name)
	}
	return all
}

func logs(tb testing.TB, p *pool.Pool) (texts []string) {
	for line := range p.Logs(tb.Context(), "s", false) {
		texts = append(texts, line.Text)
	}
	return texts
}

// record collects what callbacks are told.
type record[T any] struct {
	mu    sync.Mutex
	items []T
}

func (r *record[T]) add(item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items = append(r.items, item)
}

// take returns what has come since the last take.
func (r *record[T]) take() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	items := r.items
	r.items = nil
	return items
}

// inbox collects a view's notifications, each as its short method and its uri or data.
type inbox struct{ record[string] }

func (i *inbox) notify(_ string, m *client.Message) {
	i.add(strings.TrimSpace(strings.TrimPrefix(m.Method, "notifications/") + " " + m.Body.Text("uri") + m.Body.Text("data")))
}

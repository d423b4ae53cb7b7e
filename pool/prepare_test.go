package pool_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/pool"
)

func TestPrepareRecoversAndReportsAndRunsNoTool(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		broken, slow := newFake(), newFake()
		broken.setBroken(true)
		release := slow.hold()
		v := viewOf(t, p, pool.ViewOptions{}, f.server(), pool.Server{Name: "broken", Dial: broken.dial}, pool.Server{Name: "slow", Dial: slow.dial})

		first := prepare(t, v)
		want(t, "waited", time.Since(f.began), 5*time.Second)
		wantAll(t, "offers", []int{len(first.Tools), len(first.Prompts), len(first.Resources)}, 6, 1, 1)
		want(t, "notices", fmt.Sprint(first.Notices),
			`[{broken server "broken" could not start: told to fail} {slow server "slow" is still starting}]`)

		release()
		must(t, v.Remove("broken"))
		f.set(func() { f.tools = []string{"upgraded"} })
		f.kill()
		second := prepare(t, v)
		want(t, "waited in all", time.Since(f.began), 5*time.Second)
		want(t, "tools", len(second.Tools), 7)
		want(t, "the first", second.Tools[0].Server+" "+second.Tools[0].Name, "s upgraded")
		want(t, "notices", len(second.Notices), 0)
		want(t, "with nothing changed", prepare(t, v), second)
		f.set(func() { want(t, "ran a tool", strings.Contains(fmt.Sprint(f.received), "tools/call"), false) })
	})
}

func TestPrepareJoinsARestartWithoutCausingACooldown(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		one, other := viewOf(t, p, pool.ViewOptions{}, f.server()), viewOf(t, p, pool.ViewOptions{}, f.server())
		prepare(t, one)
		prepare(t, other)
		release := f.hold()
		f.kill()
		pass(time.Second) // the ladder's attempt is now in its handshake

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := one.Prepare(ctx)
		want(t, "a cancelled Prepare", err, context.DeadlineExceeded)

		joined := make(chan *pool.Snapshot)
		go func() {
			snapshot, _ := other.Prepare(t.Context())
			joined <- snapshot
		}()
		synctest.Wait()
		release()
		want(t, "notices", len((<-joined).Notices), 0)
		want(t, "starts", f.started(), 2)

		f.kill()
		want(t, "notices after the next crash", len(prepare(t, one).Notices), 0)
		want(t, "starts", f.started(), 3)
	})
}

func TestPrepareAfterAReplacementHasItsTools(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		prepare(t, v)
		next := newFake()
		next.tools = []string{"new"}
		must(t, v.Replace(next.server("new")))
		want(t, "tool", prepare(t, v).Tools[0].Name, "new")
	})
}

func manyServers(tb testing.TB, n int) *pool.View {
	v, f := run(tb, pool.Options{}).View(pool.ViewOptions{}), newFake()
	for i := range n {
		must(tb, v.Add(pool.Server{Name: fmt.Sprint("s", i), Dial: f.dial}))
	}
	want(tb, "notices", len(prepare(tb, v).Notices), 0)
	return v
}

func BenchmarkPrepareWithNothingChanged(b *testing.B) {
	v := manyServers(b, 50)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := v.Prepare(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkChildThatListsEveryServer(b *testing.B) {
	root := manyServers(b, 50)
	b.ReportAllocs()
	for b.Loop() {
		child := root.Child(pool.ViewOptions{})
		for _, s := range child.Servers() {
			child.Known(s.Name)
		}
		child.Close()
	}
}

func BenchmarkCall(b *testing.B) {
	v, request := manyServers(b, 1), toolCall(b, "echo", nil)
	request.Limits = client.Relay
	b.ReportAllocs()
	for b.Loop() {
		if _, err := v.Start("s0", request).Next(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}

package pool_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/pool"
)

func (f *fake) log(level, text string) {
	f.announce("message", fmt.Sprintf(`{"level":%q,"data":%q}`, level, text))
}

func TestEachViewHasItsLogLevelAndTheServerTheLowest(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		var all, few inbox
		root := viewOf(t, p, pool.ViewOptions{}, f.server())
		curious, quiet := root.Child(pool.ViewOptions{Notify: all.notify}), root.Child(pool.ViewOptions{Notify: few.notify})
		must(t, curious.SetLogLevel(t.Context(), "debug"))
		must(t, quiet.SetLogLevel(t.Context(), "error"))
		want(t, "a level that is none", quiet.SetLogLevel(t.Context(), "loud") != nil, true)
		want(t, "starts", f.started(), 0)

		for life := 1; life <= 2; life++ {
			f.kill()
			wantText(t, root, "life", nil, fmt.Sprint(life))
			want(t, "levels set", f.count("logging/setLevel debug"), life)
		}
		f.log("info", "minor")
		f.log("error", "major")
		wantAll(t, "at debug", all.take(), "message minor", "message major")
		wantAll(t, "at error", few.take(), "message major")

		_, err := quiet.CallTool(t.Context(), "s", "log", nil, client.Host{Notify: func(m *client.Message) { few.notify("s", m) }})
		must(t, err)
		wantAll(t, "at error, in a call", few.take())

		curious.Close()
		synctest.Wait()
		want(t, "levels set after the curious left", f.count("logging/setLevel error"), 1)
	})
}

func TestServerThatAllShareLogsToLogsOnly(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		var heard inbox
		server := f.server()
		server.Share = pool.ShareAll
		v := viewOf(t, p, pool.ViewOptions{}, server).Child(pool.ViewOptions{Notify: heard.notify})
		_, err := v.CallTool(t.Context(), "s", "log", nil, client.Host{Notify: func(m *client.Message) { heard.notify("s", m) }})
		must(t, err)
		f.log("error", "between calls")
		wantAll(t, "heard", heard.take())
		wantAll(t, "logs", logs(t, p), "info: in a call", "error: between calls")
	})
}

func TestUpdatesReachOnlySubscribersAndSurviveARestart(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		var subscribed, other inbox
		root := viewOf(t, p, pool.ViewOptions{}, f.server())
		one, two := root.Child(pool.ViewOptions{Notify: subscribed.notify}), root.Child(pool.ViewOptions{})
		catalog(t, root.Child(pool.ViewOptions{Notify: other.notify}))
		must(t, one.Subscribe(t.Context(), "s", "test://note"))
		must(t, two.Subscribe(t.Context(), "s", "test://note"))
		_, refused := errors.AsType[*client.ServerError](one.Subscribe(t.Context(), "s", "test://forbidden"))
		want(t, "refused", refused, true)

		f.kill()
		pass(2 * pool.DefaultIdleStop)
		want(t, "subscriptions sent", f.count("resources/subscribe test://note"), 2)
		for _, uri := range []string{"test://note", "test://note/part", "test://notebook", "test://forbidden"} {
			f.announce("resources/updated", fmt.Sprintf(`{"uri":%q}`, uri))
		}
		wantAll(t, "the subscriber", subscribed.take(), "resources/updated test://note", "resources/updated test://note/part")
		wantAll(t, "the other", other.take())

		must(t, one.Unsubscribe(t.Context(), "s", "test://note"))
		want(t, "unsubscribed while one is left", f.count("resources/unsubscribe test://note"), 0)
		two.Close()
		pass(2 * pool.DefaultIdleStop)
		want(t, "living", f.living(), 0)
	})
}

func TestSubscriptionToAServerThatIsDownWaitsForIt(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		v := viewOf(t, p, pool.ViewOptions{}, f.server())
		f.setBroken(true)
		must(t, v.Subscribe(t.Context(), "s", "test://note"))
		f.setBroken(false)
		pass(time.Second)
		want(t, "subscriptions sent", f.count("resources/subscribe test://note"), 1)

		p.SetDisabled("s", true)
		want(t, "living", f.living(), 0)
		p.SetDisabled("s", false)
		synctest.Wait()
		want(t, "subscriptions sent", f.count("resources/subscribe test://note"), 2)
	})
}

func TestLogsAreBoundedAndCanBeFollowed(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		var followed record[string]
		go func() {
			for line := range p.Logs(t.Context(), "s", true) {
				followed.add(line.Text)
			}
		}()
		catalog(t, viewOf(t, p, pool.ViewOptions{}, f.server()))
		for n := range 1100 {
			f.log("info", fmt.Sprint(n))
		}
		f.log("info", strings.Repeat("é", 5000))
		kept := logs(t, p)
		want(t, "kept", len(kept), 1000)
		want(t, "the oldest", kept[0], "info: 101")
		want(t, "cut short", len(kept[999]) < 2100, true)
		want(t, "followed", len(followed.take()), 1101)
	})
}

func TestSecretsAreMasked(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server()
		server.Env = []string{
			"API_KEY=4f9a", "VAGUE=of-any-name", "PEM=first line of it\nsecond line of it", "DB=postgres://app:p4ssw0rd@db/main",
			`QUOTED_SECRET=a"quoted"one`, "AWS_SECRET=/K7MDENG/bPxRfi", "PATH=bin:other-bin", "DEBUG=1",
		}
		server.Header = http.Header{"Authorization": {"Bearer b-20c4e6f8"}}
		server.URL = "https://tracker.test/mcp?key=q-5d7e9b1a"
		catalog(t, viewOf(t, p, pool.ViewOptions{}, server))
		f.log("info", `4f9a of-any-name second line of it p4ssw0rd a\"quoted\"one /K7MDENG/bPxRfi b-20c4e6f8 q-5d7e9b1a bin:other-bin 1`)
		wantAll(t, "logs", logs(t, p), "info: *** *** *** *** *** *** *** *** bin:other-bin 1")
	})
}

func TestSecretArgumentsAreMasked(t *testing.T) {
	bubble(t, pool.Options{}, func(t *testing.T, p *pool.Pool, f *fake) {
		server := f.server("--api-key", "k-31d0c9aa", "--token=t-77e2b5f0", "postgres://app:p4ssw0rd@db/main", "--no-auth", "--folder", "documents")
		catalog(t, viewOf(t, p, pool.ViewOptions{}, server))
		f.log("info", "k-31d0c9aa t-77e2b5f0 p4ssw0rd --folder documents")
		wantAll(t, "logs", logs(t, p), "info: *** *** *** --folder documents")
	})
}

package client

import (
	"encoding/json/v2"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// A taskBoard is a stateless HTTP server whose tasks the test moves by hand.
type taskBoard struct {
	t   *testing.T
	cfg Config

	mu       sync.Mutex // guards the rest, and tests change it only while the client is at rest
	tasks    map[string]Task
	feeds    []chan Task
	requests []string // as "METHOD TASK"
	down     bool
	unpushed []string          // the tasks left out of acknowledgements
	ackDelay time.Duration     // before each acknowledgement
	before   map[string]func() // run once, on a request, before it is answered
}

// withTaskBoard runs a test on a fake clock, with tasks that are working.
func withTaskBoard(t *testing.T, ids []string, test func(*testing.T, *taskBoard)) {
	synctest.Test(t, func(t *testing.T) {
		b := &taskBoard{t: t, tasks: map[string]Task{}, before: map[string]func(){}}
		b.cfg = Config{URL: "http://Example.com:80/mcp", HTTPClient: httptest.NewTestServer(t, b).Client(), Capabilities: Raw(`{"elicitation":{}}`)}
		for _, id := range ids {
			b.set(id, TaskWorking)
		}
		test(t, b)
	})
}

func (b *taskBoard) watch(options WatchOptions, ids ...string) *Watch {
	b.t.Helper()
	conn, err := Connect(b.t.Context(), b.cfg)
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(conn.Close)
	w, err := conn.Watch(ids, options)
	if err != nil {
		b.t.Fatal(err)
	}
	b.t.Cleanup(w.Close)
	return w
}

// set changes a task a moment from now, and pushes that. Each question's message is its key.
func (b *taskBoard) set(id, status string, questions ...string) {
	time.Sleep(time.Millisecond)
	task := Task{ID: id, Status: status, LastUpdatedAt: time.Now().Format(time.RFC3339Nano), PollIntervalMs: 2000}
	if status == TaskCompleted {
		task.Result = Raw(`{"content":[]}`)
	}
	for _, key := range questions {
		if task.Questions == nil {
			task.Questions = map[string]Question{}
		}
		task.Questions[key] = Question{Method: "elicitation/create", Params: member("message", wire.Quote(key)).Raw()}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tasks[id] = task
	for _, feed := range b.feeds {
		if !slices.Contains(b.unpushed, id) {
			feed <- task
		}
	}
}

// cut breaks every subscription.
func (b *taskBoard) cut() {
	b.change(func() {
		for _, feed := range b.feeds {
			close(feed)
		}
		b.feeds = nil
	})
}

func (b *taskBoard) change(f func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	f()
}

func (b *taskBoard) count(prefix string) (n int) {
	b.change(func() {
		n = len(slices.DeleteFunc(slices.Clone(b.requests), func(r string) bool { return !strings.HasPrefix(r, prefix) }))
	})
	return n
}

func (b *taskBoard) wantRequests(want ...string) {
	b.t.Helper()
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	if got := slices.DeleteFunc(slices.Clone(b.requests), func(r string) bool { return r == "server/discover" }); !slices.Equal(got, want) {
		b.t.Errorf("the server got %q, want %q", got, want)
	}
}

func (b *taskBoard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m Message
	if err := json.UnmarshalRead(r.Body, &m); err != nil {
		b.t.Error(err)
	}
	id := m.Body.Text("taskId")
	request := strings.TrimSpace(m.Method + " " + id)
	var hook func()
	var down bool
	b.change(func() {
		b.requests = append(b.requests, request)
		hook, down = b.before[request], b.down
		delete(b.before, request)
	})
	if hook != nil {
		hook()
	}
	var task Task
	b.change(func() { task = b.tasks[id] })
	reply := wire.NewResult(m.ID, nil)
	switch {
	case down:
		panic(http.ErrAbortHandler)
	case m.Method == "server/discover":
		reply.SetBody(Raw(`{"supportedVersions":["2026-07-28"],"capabilities":{"extensions":{"io.modelcontextprotocol/tasks":{}}}}`))
	case !hasTasks(m.Meta.Get(wire.MetaCapabilities)):
		reply = wire.NewFailure(m.ID, wire.Errorf(wire.CodeMissingCapability, "Missing capability"))
	case m.Method == methodListen:
		b.serveFeed(w, r, &m)
		return
	case task.ID == "":
		reply = wire.NewFailure(m.ID, wire.Errorf(wire.CodeInvalidParams, "Task not found"))
	case m.Method == "tasks/get":
		reply.SetBody(wire.Marshal(task))
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(reply.Append(nil))
}

func (b *taskBoard) serveFeed(w http.ResponseWriter, r *http.Request, request *Message) {
	send := func(method string, params Raw) {
		m := wire.NewNotification(method, nil)
		m.SetBody(params)
		m.Meta = member(wire.MetaSubscriptionID, request.ID)
		_, _ = w.Write(wire.AppendEvent(nil, "", m))
		w.(http.Flusher).Flush()
	}
	var ids []string
	_ = wire.Unmarshal(request.Body.Object("notifications").Get("taskIds"), &ids)
	time.Sleep(b.ackDelay)
	feed := make(chan Task, 1000)
	b.change(func() {
		b.feeds = append(b.feeds, feed)
		ids = slices.DeleteFunc(ids, func(id string) bool { return slices.Contains(b.unpushed, id) })
	})
	w.Header().Set("Content-Type", "text/event-stream")
	send(wire.Acknowledged, fmt.Appendf(nil, `{"notifications":{"taskIds":%s}}`, wire.Marshal(ids)))
	for {
		select {
		case task, open := <-feed:
			if !open {
				return
			}
			send(wire.TaskChanged, wire.Marshal(task))
		case <-r.Context().Done():
			return
		}
	}
}

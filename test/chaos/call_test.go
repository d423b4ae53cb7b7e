//go:build unix

package chaos

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/testserver"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

// style is how a client makes a call, and what it does when that breaks.
type style string

const (
	plain    style = "plain"    // sends once
	streamed style = "streamed" // resumes with Last-Event-ID
	approved style = "approved" // the same, while two operators race to approve
	keyed    style = "keyed"    // sends again, under an idempotency key
	tasked   style = "tasked"   // polls the task that it gets
)

// answer is the gist of a response.
type answer string

const (
	lost    answer = "lost" // the connection broke, which means unknown
	busy    answer = "503"
	done    answer = "done" // the server's own
	notSent answer = "not_sent"
	unknown answer = "unknown"
)

const (
	steps = 4
	// exact is what a gateway that decodes and encodes would spoil.
	exact = `{"key":"%s","big":12345678901234567890123,"tiny":1e-400,"half":"\ud83d"}`
)

// call is one call of the history. One goroutine at a time works on it.
type call struct {
	Key, Principal, Server, Tool string
	Style                        style
	Stateless                    bool
	Millis                       int

	Answer answer
	// Acknowledged is the first event id, or the task id.
	Acknowledged string
	// Final says that holdfast has stored the answer, so that it may never change.
	Final      bool
	Trace      []string
	Violations map[guarantee]string

	site        *site
	random      *rand.Rand
	lastEventID string
	endEventID  string  // of the answer
	progress    float64 // the highest that had an event id
	reports     int     // of the server's, seen or said to be skipped
}

func (s *site) planCall(n int) *call {
	random := rand.New(rand.NewPCG(*seed, uint64(n)))
	c := &call{
		Key: fmt.Sprint("call-", n), Principal: choose(random, principals...), Server: choose(random, servers...),
		Tool: choose(random, "effect", "effect", "lookup"), Millis: 120 + random.IntN(1500),
		Stateless: random.IntN(2) == 0, Violations: map[guarantee]string{}, site: s, random: random,
	}
	switch share := random.IntN(100); {
	case share < 9:
		c.Style, c.Stateless = streamed, false
	case share < 11:
		c.Style, c.Stateless, c.Server = approved, false, "guarded"
	case share < 18:
		c.Style = keyed
	case share < 26:
		c.Style, c.Stateless = tasked, true
	default:
		c.Style, c.Millis = plain, choose(random, 0, 0, 0, 50)
		c.Tool = choose(random, "effect", "effect", "lookup", "mirror", "refuse")
	}
	return c
}

func choose[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func (c *call) trace(format string, args ...any) {
	c.Trace = append(c.Trace, c.site.clock()+" "+fmt.Sprintf(format, args...))
}

func (c *call) violate(g guarantee, format string, args ...any) {
	if c.Violations[g] == "" {
		c.Violations[g] = fmt.Sprintf(format, args...)
	}
}

// client returns principal's client of any replica, as a load balancer would choose it.
func (c *call) client(principal string) *rig.Client {
	era := rig.Sessioned
	if c.Style == tasked {
		era = rig.Tasked
	} else if c.Stateless {
		era = rig.Stateless
	}
	replica := c.random.IntN(size)
	c.trace("%s at replica%d", principal, replica)
	client := c.site.client(replica, principal, era)
	client.OnMessage = c.observe
	return client
}

// make makes the call, and sees it through to its answer.
func (c *call) make() {
	switch c.Style {
	case plain:
		c.Answer = c.send(c.site.Context())
	case streamed, approved:
		c.Answer = c.send(c.site.Context())
		if c.Answer == lost && c.lastEventID != "" {
			c.pry(func(ctx context.Context, stranger *rig.Client) rig.Message {
				return stranger.ResumeUntil(ctx, c.lastEventID)
			})
			c.Answer = c.persist(func(ctx context.Context) answer { return c.resume(ctx, c.lastEventID) })
		}
	case keyed:
		c.Answer = c.persist(c.sendWithKey)
	case tasked:
		if c.Answer = c.send(c.site.Context()); c.Acknowledged != "" {
			c.pry(c.getTask)
			c.Answer = c.persist(c.poll)
		}
	}
}

// persist tries until it gets an answer. It leaves a slow replica for another, as a client with a timeout does.
func (c *call) persist(try func(context.Context) answer) answer {
	wait := 2 * time.Second
	for deadline := time.Now().Add(2 * testserver.Patience); time.Now().Before(deadline) && len(c.Violations) == 0; {
		ctx, cancel := context.WithTimeout(c.site.Context(), wait)
		got := try(ctx)
		if ctx.Err() != nil {
			wait += wait / 2
		}
		cancel()
		if got != lost && got != busy {
			return got
		}
		time.Sleep(300 * time.Millisecond)
	}
	if len(c.Violations) == 0 {
		c.violate(truthful, "it never got an answer")
	}
	return lost
}

func (c *call) arguments() any {
	if c.Tool == "mirror" {
		return jsontext.Value(fmt.Sprintf(exact, c.Key))
	}
	return rig.Object{"key": c.Key, "ms": c.Millis, "steps": steps}
}

// send sends the call. A client that can resume hangs up soon after its first event id.
func (c *call) send(ctx context.Context) answer {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	client, meta := c.client(c.Principal), rig.Object{}
	switch c.Style {
	case streamed, approved:
		meta["progressToken"] = c.Key
		stay := time.Duration(c.random.IntN(2500)) * time.Millisecond
		client.OnMessage = func(m rig.Message) {
			if c.lastEventID == "" && m.EventID != "" {
				time.AfterFunc(stay, hangUp)
			}
			c.observe(m)
		}
	case keyed:
		meta["holdfast/idempotencyKey"] = c.Key
	}
	id := fmt.Sprint(c.Key, "/", len(c.Trace))
	m := client.RequestAs(ctx, id, "tools/call", rig.CallParams(c.Server+"__"+c.Tool, c.arguments(), meta))
	if errors.Is(m.Err, context.DeadlineExceeded) && ctx.Err() == nil {
		c.violate(truthful, "its connection stood for a minute with no answer")
	}
	if task, ok := m.Get("result", "taskId").(string); ok {
		c.trace("task %s", task)
		c.Acknowledged = task
		return lost
	}
	return c.judge(m, "result")
}

// sendWithKey treats not_sent as it is meant: the call may be sent again.
func (c *call) sendWithKey(ctx context.Context) answer {
	got := c.send(ctx)
	if got == notSent {
		c.Final = false
		return busy
	}
	return got
}

func (c *call) resume(ctx context.Context, eventID string) answer {
	return c.judge(c.client(c.Principal).ResumeUntil(ctx, eventID), "result")
}

func (c *call) getTask(ctx context.Context, client *rig.Client) rig.Message {
	return client.RequestAs(ctx, 1, "tasks/get", rig.Object{"taskId": c.Acknowledged})
}

func (c *call) poll(ctx context.Context) answer {
	m := c.getTask(ctx, c.client(c.Principal))
	switch m.Get("result", "status") {
	case "working":
		return busy
	case "completed":
		c.Final = true
	}
	return c.judge(m, "result", "result")
}

// pry has another principal ask for the call.
func (c *call) pry(ask func(context.Context, *rig.Client) rig.Message) {
	if c.random.IntN(4) > 0 {
		return
	}
	stranger := principals[0]
	if stranger == c.Principal {
		stranger = principals[1]
	}
	ctx, cancel := context.WithTimeout(c.site.Context(), time.Second)
	defer cancel()
	client := c.client(stranger)
	client.OnMessage = func(m rig.Message) { c.violate(apart, "%s was shown %v", stranger, m) }
	if m := ask(ctx, client); m.Result != nil {
		c.violate(apart, "%s was given %v", stranger, m)
	}
}

// approve is an operator who tries until the ticket is used, by anyone.
func (s *site) approve(ticket string, replica int) {
	for ; s.Context().Err() == nil; replica = (replica + 1) % size {
		client := s.client(replica, operator, rig.Stateless)
		m := client.At("http://" + s.replicas[replica].address + "/api/approvals/" + ticket).Post(`{"approve":true}`)
		if m.Err == nil && m.Status < http.StatusInternalServerError {
			return
		}
		time.Sleep(300 * time.Millisecond)
	}
}

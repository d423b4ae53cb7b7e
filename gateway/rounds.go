package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// roundPatience is how long a client has to come back with its answers.
const roundPatience = 10 * time.Minute

var errBadState = invalidParams("Invalid params: the requestState is not valid for this request, has expired or has been used")

// followRound shows a call to a stateless client until it ends, asks for input or becomes a task.
func (x *exchange) followRound(ctx context.Context, call *calls.Call, after uint64, started time.Time) error {
	r := round{exchange: x, call: call, after: after}
	if x.request.Method == "tools/call" && x.peer.hasTasks() {
		r.mayPromote = true
		wait, cancel := context.WithDeadline(ctx, started.Add(x.g.config.Load().TaskAfter))
		err := r.follow(wait)
		due := errors.Is(err, errTaskDue) || ctx.Err() == nil && interrupted(wait, err)
		cancel()
		if !due {
			return r.conclude(ctx, err)
		}
		if x.promote(ctx, call) == nil {
			return nil
		}
		r.mayPromote = false // without the store, it finishes on its own connection
	}
	return r.conclude(ctx, r.follow(ctx))
}

// A round is one request's share of a call.
type round struct {
	*exchange
	call       *calls.Call
	after      uint64
	skipped    int
	mayPromote bool
}

var errTaskDue = errors.New("the call will take a while")

func (r *round) conclude(ctx context.Context, err error) error {
	if err != nil {
		return r.abandon(ctx, r.call, err)
	}
	return nil
}

// follow returns nil once it has answered.
func (r *round) follow(ctx context.Context) error {
	for entry, err := range r.call.Follow(ctx, r.after) {
		if err != nil {
			return err
		}
		r.after, r.skipped = entry.Seq, r.skipped+entry.Skipped
		switch entry.Kind {
		case calls.Notified:
			if m := r.adapt(entry.Message); m != nil {
				_ = r.out.send("", r.lagged(m, &r.skipped)) // if it fails, so does ctx
			}
		case calls.Asked:
			if asked, err := r.challenge(context.WithoutCancel(ctx)); asked || err != nil {
				return err
			}
		case calls.Held, calls.Tasked:
			if r.mayPromote {
				return errTaskDue
			}
		case calls.Replied, calls.Cancelled:
			r.reply("", r.lagged(entry.Message, &r.skipped))
			return nil
		default:
		}
	}
	return errors.New("the call ended in an earlier round")
}

// challenge answers input_required, if the call has open questions.
func (r *round) challenge(ctx context.Context) (asked bool, err error) {
	state, err := r.call.State(ctx)
	if err != nil {
		return false, err
	}
	questions, err := r.answerable(ctx, r.call, state.Questions)
	if err != nil || len(questions) == 0 {
		return false, err
	}
	_ = r.call.Store(ctx) // without the store, the next round can still find it on this replica
	if err := r.call.AwaitRound(ctx); err != nil {
		return false, err
	}
	next := roundState{Call: r.call.ID(), After: r.after, Expires: time.Now().Add(roundPatience), Nonce: rand.Text()}
	return true, r.result(inputRequired(questions).With("requestState", wire.Quote(r.g.sealer.seal(next, r.binding()))))
}

// binding ties a requestState to its principal and its request.
func (x *exchange) binding() []byte {
	name, _ := wire.RoutingName(x.request.Method, x.request.Body)
	return wire.Marshal([]string{x.peer.principal, x.peer.only, x.request.Method, name, calls.Digest(x.request.Body.Get("arguments"))})
}

// passesThrough reports whether a server's own round can go to the client as it came.
// That of another holdfast cannot: its requestState would come back looking like one of this one's.
func passesThrough(c *client.Challenge) bool {
	return c.Result != nil && !isSealed(c.Result.Body.Text("requestState"))
}

// continueRound takes over a request that is a later round of a call held here. A stateless server's own rounds pass through.
func (x *exchange) continueRound(ctx context.Context, j *job, catalog *pool.Catalog) (continued bool, err error) {
	if !x.peer.stateless() {
		return false, nil
	}
	sealed := j.Params.Text("requestState")
	if !isSealed(sealed) {
		if catalog.Server.Era == client.StatelessEra {
			return false, nil
		}
		if sealed != "" {
			return true, errBadState
		}
		// All that an older server can have asked for is a visit to a page, without which it would only ask again.
		if slices.ContainsFunc(j.Params.Object("inputResponses"), declined) {
			return true, notSent(errors.New("the user declined to open the page that the server needs"))
		}
		j.Params = j.Params.Without("inputResponses", "requestState")
		return false, nil
	}

	state, ok := x.g.sealer.open(sealed, x.binding())
	if !ok {
		return true, errBadState
	}
	answers, err := x.inputResponses()
	if err != nil {
		return true, err
	}
	call, err := x.claimRound(ctx, state, j.spec.Key)
	if err != nil {
		return true, err
	}
	r := round{exchange: x, call: call, after: state.After}
	asked := false
	if err = call.Answer(ctx, answers); err == nil {
		asked, err = r.challenge(ctx) // for what was left unanswered
	}
	if asked || err != nil {
		return true, r.conclude(ctx, err)
	}
	return true, x.followRound(ctx, call, state.After, j.Call.Started)
}

// claimRound uses a requestState up. Under the call's idempotency key a round may come again, as it
// does when its stream breaks: it joins the call, which ignores the answers that it has had.
func declined(response wire.Member) bool {
	result, _ := wire.ParseObject(response.Value)
	return result.Text("action") == "decline" || result.Text("action") == "cancel"
}

func (x *exchange) claimRound(ctx context.Context, state roundState, key string) (*calls.Call, error) {
	call, err := x.g.book.Find(ctx, x.peer.principal, state.Call)
	if err == nil && key != "" && key == call.Spec().Key {
		return call, nil
	}
	first := false
	if err == nil {
		first, err = x.g.book.ClaimOnce(ctx, state.Nonce, time.Until(state.Expires)+time.Minute)
	}
	if err != nil && !isNotFound(err) {
		// The tool is running and waits for these answers, so this must not read as not_sent.
		return nil, refuse(http.StatusServiceUnavailable, wire.CodeRefused, "The answers could not be passed on: %v. Send them again shortly.", err)
	}
	if !first {
		return nil, errBadState
	}
	return call, nil
}

func (x *exchange) inputResponses() (client.Answers, error) {
	given := x.request.Body.Get("inputResponses")
	responses, err := wire.ParseObject(given)
	if err != nil && given != nil {
		return nil, invalidParams("Invalid params: inputResponses must be an object")
	}
	answers := client.Answers{}
	for _, response := range responses {
		if response.Value.Kind() != '{' {
			return nil, invalidParams("Invalid params: the input response %.100q must be an object", response.Name)
		}
		answers[response.Name] = client.Answer{Result: response.Value}
	}
	return answers, nil
}

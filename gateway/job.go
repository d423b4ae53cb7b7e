package gateway

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/calls"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A job is a request that has passed the policy, with all that any replica needs to start it.
type job struct {
	spec calls.Spec // stored beside the rest, which is its Launch

	Call   Call       `json:"call"`
	Policy *Principal `json:"policy"`
	// Private says that the server is one of a stream's own, and so of no other replica or run.
	Private      bool               `json:"private,omitzero"`
	Capabilities wire.Raw           `json:"capabilities,omitzero"`
	Roots        wire.Raw           `json:"roots,omitzero"`
	Owner        string             `json:"owner"`
	Params       wire.Object        `json:"params"`
	Meta         wire.Object        `json:"meta,omitzero"`
	HeaderParams []wire.HeaderParam `json:"headerParams,omitzero"`
	LogLevel     string             `json:"logLevel,omitzero"`
	FollowTask   bool               `json:"followTask,omitzero"`
}

func (x *exchange) newJob(server string, params wire.Object) *job {
	p, m := x.peer, x.request
	j := &job{
		spec: calls.Spec{
			Principal: p.principal, Session: p.link, RequestID: m.ID, Method: m.Method, Server: server,
			Arguments: params.Get("arguments"), ProgressToken: m.Meta.Get(wire.MetaProgressToken),
		},
		Call:   Call{Principal: p.principal, Server: server, Revision: p.version, Started: time.Now()},
		Policy: x.principal, Private: p.parent != x.g.root, Capabilities: p.capabilities, Owner: p.link,
		Params: params, Meta: m.Meta.Without(wire.MetaIdempotencyKey, wire.MetaParentAnchor), LogLevel: x.logLevel(),
		// A stateless client without tasks gets what the server gives such a client.
		FollowTask: m.Method == "tools/call" && (!p.stateless() || p.hasTasks()),
	}
	if p.session != nil {
		j.Roots = p.session.settings.Load().Roots
	} else if p.link == "" { // each request may be another client's
		j.Owner = strconv.FormatUint(x.g.serial.Add(1), 36)
	}
	x.readTrace(j)
	return j
}

// stored returns the job as the book keeps it. The arguments are there once, so those that are shown are those that run.
func (j *job) stored() calls.Spec {
	launch, spec := *j, j.spec
	launch.Params = j.Params.Without("arguments")
	spec.Launch = wire.Marshal(&launch)
	return spec
}

func jobOf(spec calls.Spec) (*job, error) {
	j := &job{spec: spec}
	if err := wire.Unmarshal(spec.Launch, j); err != nil {
		return nil, err
	}
	if j.Call.Arguments = spec.Arguments; spec.Arguments != nil {
		j.Params = j.Params.With("arguments", spec.Arguments)
	}
	return j, nil
}

// start sends a job to its server. The run keeps its peer from being swept.
func (g *Gateway) start(p *peer, j *job, order *calls.Launch) *run {
	p.enter()
	p.meter.inFlight.Add(1)
	if handle := g.inProcess[j.spec.Server].handlers[j.spec.Tool]; handle != nil {
		return &run{peer: p, runner: g.runTool(handle, j, order)}
	}
	return &run{peer: p, runner: p.view.Start(j.spec.Server, pool.Request{
		Method: j.spec.Method, Params: j.Params, Meta: j.tracedMeta(), Owner: j.Owner, Capabilities: j.Capabilities,
		HeaderParams: j.HeaderParams, LogLevel: j.LogLevel, Limits: client.Relay,
		FollowTask: j.FollowTask, ResumeTask: order.ServerTask,
		Once: order.Approved, Attempt: order.Attempt, MarkRepeats: j.spec.Idempotent,
	})}
}

// launch starts a stored job, whose client may be on another replica or long gone.
func (g *Gateway) launch(order calls.Launch) calls.Runner {
	j, err := jobOf(order.Spec)
	if err != nil {
		return stillborn{err}
	}
	from := origin{principal: order.Principal, link: order.Session, parent: g.root}
	if j.Private {
		view, ok := g.links.Load(order.Session)
		if !ok {
			return stillborn{errors.New("the client that brought this server has left")}
		}
		from.parent = view.(*pool.View)
	}
	r := g.start(g.newPeer(from, j.Call.Revision, j.Capabilities, pool.ViewOptions{Roots: j.Roots}), j, &order)
	r.ownsPeer = true
	return r
}

// A run is a job under way. It counts against its principal until it ends.
type run struct {
	runner
	peer     *peer
	ownsPeer bool // the peer was made for this run
	ended    sync.Once
}

// A runner is a call to a server, or of an in-process tool.
type runner interface {
	calls.Runner
	Close()
	Attempts() int
}

func (r *run) Next(ctx context.Context) (client.Event, error) {
	event, err := r.runner.Next(ctx)
	if event.Reply != nil || err != nil && !interrupted(ctx, err) {
		r.end()
	}
	return event, err
}

func (r *run) Cancel(reason string) {
	r.runner.Cancel(reason)
	r.end()
}

func (r *run) Close() {
	r.runner.Close()
	r.end()
}

func (r *run) end() {
	r.ended.Do(func() {
		r.peer.meter.inFlight.Add(-1)
		if r.peer.leave(); r.ownsPeer {
			r.peer.view.Close()
		}
	})
}

// interrupted reports whether an error is only the end of the wait, and not of the call.
func interrupted(ctx context.Context, err error) bool {
	_, decided := errors.AsType[*client.OutcomeError](err)
	return !decided && ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}

// stillborn is the run of a job that cannot start.
type stillborn struct{ cause error }

func (s stillborn) Next(context.Context) (client.Event, error) {
	return client.Event{}, notSent(s.cause)
}
func (stillborn) Answer(client.Answers) error { return nil }
func (stillborn) Cancel(string)               {}

package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	// How long a running server may be silent before the other era is tried
	// as well. Hardly any ignores initialize, so that gets longer.
	discoverPatience   = 2 * time.Second
	initializePatience = 10 * time.Second
	// An HTTP server refuses what it does not know, so its silence is nearly
	// always a cold start, or a login that is under way.
	remotePatience = 20 * time.Second

	// rivalWait is how long the second answer may take, once both eras were proposed and one is accepted.
	rivalWait = 500 * time.Millisecond
	// startPoll is how often a silent process is checked for having read its input.
	startPoll = 100 * time.Millisecond
)

var clientInfo = func() Raw {
	version := "(devel)"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == "github.com/holdfast-mcp/holdfast" && module.Version != "" {
				version = module.Version
			}
		}
	}
	return member("name", wire.Quote("holdfast")).With("version", wire.Quote(version)).Raw()
}()

// handshake is one try, on one link, at agreeing on a revision.
type handshake struct {
	cfg       Config
	eras      []Era // to propose, in order
	impatient bool  // whether silence is failure
	conn      *Conn

	// What happened, for choosing a fallback.
	proposedStateless bool
	heard             bool // the server may have read a proposal
	died              bool
}

// verdict is a server's response to one proposed era.
type verdict struct {
	server ServerInfo // its Era is always set
	err    error
	unsent bool
}

func (h *handshake) run(ctx context.Context) error {
	v := h.negotiate(ctx)
	if v.err != nil {
		return v.err
	}
	c := h.conn
	c.server, c.offersTasks = v.server, v.server.offersTasks()
	if c.server.Era == StatelessEra {
		c.listenForChanges(ctx)
	} else if err := c.link.beginSession(ctx, c.server.Version); err != nil {
		return err
	}
	return c.Err()
}

func (h *handshake) negotiate(ctx context.Context) verdict {
	ctx, cancel := context.WithCancel(ctx)
	var proposals sync.WaitGroup
	defer proposals.Wait()
	defer cancel()
	verdicts := make(chan verdict, len(h.eras))
	propose := func(era Era) {
		h.proposedStateless = h.proposedStateless || era == StatelessEra
		proposals.Go(func() { verdicts <- h.conn.propose(ctx, era) })
	}

	propose(h.eras[0])
	first, answered := h.await(verdicts)
	h.heard = !first.unsent
	switch {
	case answered && (first.err == nil || len(h.eras) == 1 || !h.worthAnotherEra(ctx, first.err)):
		return first
	case !answered && h.impatient:
		return verdict{err: errors.New("the server did not answer")}
	case len(h.eras) == 1:
		return <-verdicts
	}
	propose(h.eras[1])
	if !answered {
		first = <-verdicts
	}
	if first.err != nil {
		return better(first, <-verdicts)
	}
	select {
	case second := <-verdicts:
		return h.choose(ctx, first, second)
	case <-time.After(rivalWait):
		return first
	}
}

// await returns the first verdict, unless the server stays silent. The time
// that a process takes to start, a download perhaps, is not silence.
func (h *handshake) await(verdicts <-chan verdict) (v verdict, answered bool) {
	patience := discoverPatience
	switch {
	case h.cfg.isRemote() && !h.impatient:
		patience = remotePatience
	case h.eras[0] == SessionEra:
		patience = initializePatience
	}
	for silence := time.Duration(0); silence < patience; {
		select {
		case v := <-verdicts:
			return v, true
		case <-time.After(startPoll):
		}
		if h.conn.child == nil || !h.conn.child.starting() {
			silence += startPoll
		}
	}
	return v, false
}

func (h *handshake) worthAnotherEra(ctx context.Context, err error) bool {
	return ctx.Err() == nil && h.conn.Err() == nil && !errors.Is(err, ErrUnreachable) && !wantsLogin(err)
}

// better picks between a refusal and the other era's verdict. Of two refusals, that of initialize says more.
func better(refusal, other verdict) verdict {
	if other.err == nil || other.server.Era == SessionEra {
		return other
	}
	return refusal
}

// choose decides between two verdicts of a slow server, of which the first is an acceptance.
func (h *handshake) choose(ctx context.Context, accepted, other verdict) verdict {
	if other.err != nil {
		return accepted
	}
	session := accepted
	if other.server.Era == SessionEra {
		session = other
	}
	// It speaks both, but initialize may have bound it to the session era.
	if h.eras[0] == StatelessEra {
		ctx, cancel := context.WithTimeout(ctx, discoverPatience)
		defer cancel()
		if again := h.conn.propose(ctx, StatelessEra); again.err == nil {
			return again
		}
	}
	return session
}

// propose offers an era. A server that refuses the revision and yet lists it as
// supported, as a fleet does during an upgrade, is asked once more.
func (c *Conn) propose(ctx context.Context, era Era) verdict {
	v := c.proposeOnce(ctx, era)
	if refusal, ok := errors.AsType[*ServerError](v.err); ok && era == StatelessEra && refusal.Code == wire.CodeUnsupportedVersion {
		if data, _ := wire.ParseObject(refusal.Data); listsStateless(data.Get("supported")) {
			return c.proposeOnce(ctx, era)
		}
	}
	return v
}

// proposeOnce sends the opening request of an era. Giving up on it sends nothing: initialize must not be cancelled.
func (c *Conn) proposeOnce(ctx context.Context, era Era) verdict {
	request, read := Request{Method: "server/discover", Limits: Relay}, readDiscovery
	if era == SessionEra {
		request.Method, read = "initialize", readInitialization
		request.Params = member("protocolVersion", wire.Quote(wire.LatestSession)).
			With("capabilities", c.cfg.Capabilities).With("clientInfo", clientInfo)
	}
	op := c.start(era, &request)
	defer op.Close()
	v := verdict{server: ServerInfo{Era: era}}
	var event Event
	for event.Reply == nil && v.err == nil {
		event, v.err = op.Next(ctx)
	}
	outcome, lost := errors.AsType[*OutcomeError](v.err)
	switch {
	case lost:
		v.err, v.unsent = outcome.Cause, outcome.Outcome == NotSent && !c.cfg.isRemote()
	case v.err != nil:
		v.err = fmt.Errorf("the server did not complete the handshake: %w", context.Cause(ctx))
	case event.Reply.Kind == wire.Failure:
		v.err = fmt.Errorf("the server refused %s: %w", request.Method, event.Reply.Err())
	default:
		v.server.Capabilities = event.Reply.Body.Get("capabilities")
		v.server.Instructions = event.Reply.Body.Text("instructions")
		v.err = read(event.Reply, &v.server)
	}
	return v
}

func listsStateless(list Raw) bool {
	var versions []string
	return wire.Unmarshal(list, &versions) == nil && slices.Contains(versions, wire.Stateless)
}

func readDiscovery(result *Message, server *ServerInfo) error {
	if !listsStateless(result.Body.Get("supportedVersions")) {
		return fmt.Errorf("the server does not speak MCP %s", wire.Stateless)
	}
	server.Version, server.Info = wire.Stateless, result.Meta.Get(wire.MetaServerInfo)
	return nil
}

func readInitialization(result *Message, server *ServerInfo) error {
	server.Version, server.Info = result.Body.Text("protocolVersion"), result.Body.Get("serverInfo")
	if !wire.IsSessionRevision(server.Version) {
		return fmt.Errorf("the server answered initialize with the unknown MCP revision %.40q", server.Version)
	}
	return nil
}

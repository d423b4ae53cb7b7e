package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// The values of [Config.Transport].
const (
	transportStreamable = "http"
	transportSSE        = "sse"
)

// Connect starts or reaches a server, finds out which era it speaks, and
// completes the handshake. ctx bounds all that, and not the connection's life.
// The error is a [*ConnectError].
func Connect(ctx context.Context, cfg Config) (*Conn, error) {
	if err := cfg.complete(); err != nil {
		return nil, &ConnectError{Cause: err}
	}
	first := handshake{cfg: cfg, eras: cfg.eras()}
	c, failure := first.attempt(ctx)
	if failure == nil {
		return c, nil
	}
	second, ok := first.fallback(failure)
	if !ok {
		return nil, failure
	}
	select {
	case <-failure.Gone():
	case <-ctx.Done():
		return nil, failure
	}
	c, again := second.attempt(ctx)
	if again == nil {
		return c, nil
	}
	// The attempt that began with initialize has the better story: most servers speak only that.
	if cfg.isRemote() && !wantsLogin(again) || second.eras[0] == StatelessEra {
		failure.gone = again.gone
		return nil, failure
	}
	return nil, again
}

// complete checks the configuration and fills in its defaults.
func (cfg *Config) complete() error {
	switch {
	case cfg.Dial == nil && (cfg.Command == "") == (cfg.URL == ""):
		return errors.New("a server needs either a command or a URL")
	case cfg.Transport != "" && cfg.Transport != transportStreamable && cfg.Transport != transportSSE:
		return fmt.Errorf(`the transport %q is neither "http" nor "sse"`, cfg.Transport)
	case cfg.Roots != nil && (cfg.Roots.Kind() != '[' || !isJSON(cfg.Roots)):
		return errors.New("the roots are not a JSON array")
	}
	if cfg.Capabilities == nil {
		cfg.Capabilities = emptyObject
	}
	capabilities, err := wire.ParseObject(cfg.Capabilities)
	if err != nil {
		return fmt.Errorf("the client's capabilities: %w", err)
	}
	if cfg.Roots != nil {
		cfg.Capabilities = capabilities.WithDefault("roots", emptyObject).Raw()
	}
	cfg.Askers = cmp.Or(cfg.Askers, new(Askers))
	if cfg.MaxMessageBytes <= 0 {
		cfg.MaxMessageBytes = wire.DefaultMaxBytes
	}
	return nil
}

func (cfg *Config) isRemote() bool { return cfg.Dial == nil && cfg.URL != "" }

// eras returns those to try, in order.
func (cfg *Config) eras() []Era {
	switch {
	case cfg.isRemote() && cfg.Transport == transportSSE:
		return []Era{SessionEra}
	case cfg.Prefer == SessionEra:
		return []Era{SessionEra, StatelessEra}
	}
	return []Era{StatelessEra, SessionEra}
}

// attempt opens one link and shakes hands over it.
func (h *handshake) attempt(ctx context.Context) (*Conn, *ConnectError) {
	c := newConn(h.cfg)
	if err := c.openLink(ctx); err != nil {
		c.end(err)
		return nil, &ConnectError{Cause: err}
	}
	c.gone = wait.Background(c.run)
	h.conn = c
	err := h.run(ctx)
	if err == nil {
		return c, nil
	}
	h.died = c.Err() != nil
	failure := &ConnectError{Cause: err, gone: c.gone}
	if exit, ok := errors.AsType[*ExitError](c.Err()); ok {
		failure.Cause, failure.ExitStatus, failure.Stderr = exit, exit.Status, exit.Stderr
	} else if c.child != nil {
		failure.Stderr = c.child.stderr()
	}
	c.end(ErrClosed)
	return nil, failure
}

func (c *Conn) openLink(ctx context.Context) (err error) {
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case c.cfg.Dial != nil:
		c.link, err = dial(ctx, c)
	case c.cfg.URL != "":
		c.link, err = newRemote(c)
	default:
		c.child, err = startChild(c)
		c.link = c.child
	}
	return err
}

// fallback returns the handshake to try on a fresh link after h failed, if one could do better.
func (h *handshake) fallback(failure *ConnectError) (next handshake, ok bool) {
	next = handshake{cfg: h.cfg, eras: []Era{SessionEra}}
	switch {
	case !h.heard, h.died && h.cfg.EraKnown:
		return next, false
	case h.cfg.isRemote():
		next.cfg.Transport = transportSSE
		return next, h.cfg.Transport == "" && mayBeSSE(failure.Cause)
	case !h.proposedStateless:
		next.eras, next.impatient = []Era{StatelessEra}, true
		return next, h.died
	default:
		// Some servers exit on server/discover, and some refuse initialize after it.
		return next, h.died || h.eras[0] == StatelessEra
	}
}

func wantsLogin(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.Code == http.StatusUnauthorized || errors.Is(err, ErrNeedsLogin)
}

// mayBeSSE reports whether a failed POST looks like one to an old server's event stream.
func mayBeSSE(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Code == http.StatusBadRequest || status.Code == http.StatusNotFound || status.Code == http.StatusMethodNotAllowed
	}
	_, refused := errors.AsType[*ServerError](err)
	return refused
}

package client

import (
	"context"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
)

// pass binds an operation to the token that it opened with. A nil pass binds nothing.
type pass struct {
	lapse func(cause error) // ends the operation; never called under mu

	mu       sync.Mutex // guards the rest
	token    *Token
	pinned   bool // the server has acted under the token, so no other may replace it
	released bool
	unwatch  chan struct{}
}

// present returns the token for the operation's next request.
func (p *pass) present(ctx context.Context, credentials Credentials) (Token, error) {
	if p == nil {
		return credentials.Token(ctx)
	}
	p.mu.Lock()
	token := p.token
	p.mu.Unlock()
	if token == nil {
		fresh, err := credentials.Token(ctx)
		if err != nil {
			return Token{}, err
		}
		token = p.hold(&fresh)
	}
	switch {
	case wait.IsClosed(token.Revoked):
		return Token{}, ErrTokenRevoked
	case !token.Expiry.IsZero() && !time.Now().Before(token.Expiry):
		return Token{}, ErrTokenExpired
	}
	return *token, nil
}

func (p *pass) hold(token *Token) *Token {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.token != nil {
		return p.token
	}
	p.token = token
	if !p.released && (token.Revoked != nil || !token.Expiry.IsZero()) {
		p.unwatch = make(chan struct{})
		go p.watch(token, p.unwatch)
	}
	return token
}

func (p *pass) watch(token *Token, stop <-chan struct{}) {
	var expired <-chan time.Time
	if !token.Expiry.IsZero() {
		expired = time.After(time.Until(token.Expiry))
	}
	cause := ErrTokenExpired
	select {
	case <-stop:
	case <-expired:
	case <-token.Revoked:
		cause = ErrTokenRevoked
	}
	if !wait.IsClosed(stop) {
		p.lapse(cause)
	}
}

// stopWatching needs p.mu.
func (p *pass) stopWatching() {
	if p.unwatch != nil {
		close(p.unwatch)
		p.unwatch = nil
	}
}

// surrender gives up a rejected token, and reports whether another may take its place.
func (p *pass) surrender() bool {
	if p == nil {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.pinned {
		p.stopWatching()
		p.token = nil
	}
	return !p.pinned
}

func (p *pass) pin() {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.pinned = true
	}
}

// release is called when the operation ends.
func (p *pass) release() {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.released = true
		p.stopWatching()
	}
}

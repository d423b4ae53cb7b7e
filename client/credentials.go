package client

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// ErrNeedsLogin reports that a server wants credentials that only a person can obtain.
var ErrNeedsLogin = errors.New("the server needs a login")

// Credentials supplies the Bearer tokens for a remote server.
type Credentials interface {
	// Token returns the token to use now. An empty Value sends none.
	Token(ctx context.Context) (Token, error)
	// Rejected is told of a 401 or 403 to a request that carried the token. It
	// returns nil if a better token is ready. It must not read the body.
	Rejected(ctx context.Context, token Token, response *http.Response) error
}

// Token is one Bearer token.
type Token struct {
	Value string
	// Expiry is when the token stops working. Zero means never.
	Expiry time.Time
	// Revoked, if not nil, is closed when the token is withdrawn.
	Revoked <-chan struct{}
}

// String hides the token's value.
func (Token) String() string { return "client.Token(hidden)" }

// GoString hides the token's value.
func (t Token) GoString() string { return t.String() }

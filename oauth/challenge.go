package oauth

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

const (
	maxChallengeBytes = 16 << 10
	maxScopes         = 256
)

// A challenge is what a server's WWW-Authenticate header asks for. The zero
// value leaves everything to discovery.
type challenge struct {
	metadataURL string
	scopes      []string
	needsScope  bool // the token is good, but not for this request
}

func parseChallenge(header http.Header) (challenge, error) {
	values := header.Values("WWW-Authenticate")
	if len(strings.Join(values, "")) > maxChallengeBytes {
		return challenge{}, stepChallenge.fail(ErrMalformed, "WWW-Authenticate is larger than 16 KiB")
	}
	offers, err := oauthex.ParseWWWAuthenticate(values)
	if err != nil {
		return challenge{}, stepChallenge.fail(ErrMalformed, "WWW-Authenticate cannot be read")
	}
	for _, offer := range offers {
		if offer.Scheme == "bearer" {
			return challenge{
				metadataURL: offer.Params["resource_metadata"],
				scopes:      strings.Fields(offer.Params["scope"]),
				needsScope:  offer.Params["error"] == "insufficient_scope",
			}, nil
		}
	}
	return challenge{}, nil
}

// provoke asks the server for a challenge, with a request that has no effect.
func (w web) provoke(ctx context.Context) (challenge, error) {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	ping := strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"ping"}`)
	response, err := w.open(ctx, stepChallenge, http.MethodPost, w.server.String(), header, ping)
	if err != nil {
		return challenge{}, err
	}
	defer response.Body.Close()
	return parseChallenge(response.Header)
}

// union returns the scopes of all the lists, each once. A server that keeps
// demanding new ones cannot grow it past maxScopes.
func union(lists ...[]string) []string {
	var all []string
	for _, scope := range slices.Concat(lists...) {
		if len(all) < maxScopes && !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}

func containsAll(scopes, wanted []string) bool {
	return len(union(scopes, wanted)) == len(union(scopes))
}

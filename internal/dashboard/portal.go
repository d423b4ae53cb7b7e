package dashboard

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/api"
)

// linkLifetime is how long an unused link works.
const linkLifetime = 10 * time.Minute

// A Portal shows one browser the page, and passes its requests on to a gateway.
//
// Its link may be seen, in a list of processes or a browser's history, so the code in it is good for
// one thing only: to be traded, once, for the key that the other requests need. The key dies with the
// portal, and the gateway's own token never reaches the browser.
type Portal struct {
	address   string
	code, key string
	expires   time.Time
	used      atomic.Bool
	routes    http.Handler
}

// NewPortal returns the portal that listens on address. gateway answers the requests under /api/.
func NewPortal(address string, gateway http.Handler) *Portal {
	p := &Portal{address: address, code: rand.Text(), key: rand.Text(), expires: time.Now().Add(linkLifetime)}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler(Path, http.StatusFound))
	mux.HandleFunc("GET "+Path, ServePage)
	mux.HandleFunc("POST "+Path+"key", p.trade)
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		if bears(r, p.key) {
			gateway.ServeHTTP(w, r)
		} else {
			refuse(w)
		}
	})
	p.routes = http.NewCrossOriginProtection().Handler(mux)
	return p
}

// Link opens the page, once. Its code is in the fragment, which a browser sends to no one.
func (p *Portal) Link() string { return "http://" + p.address + Path + "#code=" + p.code }

// ServeHTTP does not check the Host, so that a forwarded port works. A page that reaches it by DNS
// rebinding has another origin, and so no key.
func (p *Portal) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.routes.ServeHTTP(w, r) }

func (p *Portal) trade(w http.ResponseWriter, r *http.Request) {
	if !bears(r, p.code) || time.Now().After(p.expires) || p.used.Swap(true) {
		refuse(w)
		return
	}
	api.Answer(w, map[string]string{"key": p.key}, nil)
}

func bears(r *http.Request, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret)) == 1
}

// refuse is a 410 and not a 401, at which the page would ask for a token.
func refuse(w http.ResponseWriter) {
	api.Answer(w, nil, &api.Error{Status: http.StatusGone, Message: "this link has been used or has expired; run `holdfast ui` for another"})
}

package dashboard

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// newPortal returns a portal whose gateway answers everything with 418, and the code in its link.
func newPortal() (*Portal, string) {
	p := NewPortal("127.0.0.1:1", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	_, code, _ := strings.Cut(p.Link(), "#code=")
	return p, code
}

func want(t *testing.T, p *Portal, status int, method, path, bearer string) *httptest.ResponseRecorder {
	t.Helper()
	request, response := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+bearer)
	if p.ServeHTTP(response, request); response.Code != status {
		t.Fatalf("%s %s got %d, want %d", method, path, response.Code, status)
	}
	return response
}

func TestALinkBuysOneKeyAndTheKeyOpensOnlyTheAPI(t *testing.T) {
	p, code := newPortal()
	want(t, p, http.StatusGone, "GET", "/api/status", "")
	want(t, p, http.StatusGone, "GET", "/api/status", code)
	want(t, p, http.StatusGone, "POST", "/ui/key", "a guess") // which does not use the link up

	traded, _ := wire.ParseObject(want(t, p, http.StatusOK, "POST", "/ui/key", code).Body.Bytes())
	key := traded.Text("key")
	want(t, p, http.StatusGone, "POST", "/ui/key", code)
	want(t, p, http.StatusTeapot, "GET", "/api/status", key)
	for _, path := range []string{"/stream", "/check", "/mcp"} {
		want(t, p, http.StatusNotFound, "POST", path, key)
	}
}

func TestAnUnusedLinkExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, code := newPortal()
		time.Sleep(linkLifetime + time.Second)
		want(t, p, http.StatusGone, "POST", "/ui/key", code)
	})
}

func TestThePageCannotBeFramedOrLoadFromElsewhere(t *testing.T) {
	p, _ := newPortal()
	sent := want(t, p, http.StatusOK, "GET", Path, "").Header().Get("Content-Security-Policy")
	for _, rule := range []string{"default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "require-trusted-types-for"} {
		if !strings.Contains(sent, rule) {
			t.Errorf("the policy %q lacks %s", sent, rule)
		}
	}
}

package gateway

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// door is as much of a gateway as looks at a request before its message.
func door() *Gateway {
	g := &Gateway{observer: unobserved{}}
	g.config.Store(Config{}.withDefaults())
	return g
}

func TestABodyEarnsTimeOnlyByArriving(t *testing.T) {
	for bytesPerSecond, want := range map[int]int{1: http.StatusRequestTimeout, slowestRate: http.StatusOK} {
		synctest.Test(t, func(t *testing.T) {
			server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if _, err := door().readBody(w, r); err != nil {
					turnAway(w, nil, err)
				}
			}))
			body, sender := io.Pipe()
			sent := make(chan struct{})
			go func() {
				defer close(sent)
				defer sender.Close()
				for range 2 * transferPatience / time.Second {
					_, _ = io.WriteString(sender, strings.Repeat(" ", bytesPerSecond))
					time.Sleep(time.Second - time.Millisecond)
				}
			}()
			response, err := server.Client().Post("http://gateway.example/mcp", "application/json", body)
			<-sent
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if response.StatusCode != want {
				t.Errorf("at %d bytes a second: got %d, want %d", bytesPerSecond, response.StatusCode, want)
			}
		})
	}
}

func TestATokenThatNobodyChecksExcusesNoHost(t *testing.T) {
	public := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)})
	r := httptest.NewRequestWithContext(public, http.MethodPost, "http://rebound.example/mcp", nil)
	r.Header.Set("Authorization", "Bearer anything")
	if door().CheckOrigin(r) == nil {
		t.Error("it was let in")
	}
}

package client_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	discovery      = `"result":{"supportedVersions":["2026-07-28"],"capabilities":{}}`
	initialization = `"result":{"protocolVersion":"2024-11-05","capabilities":{}}`
	refusal        = `"error":{"code":-32600,"message":"no"}`
)

// A server in a container takes its input at once and answers much later, so both eras are proposed to it.
func TestSlowServerThatHearsBothErasIsJudgedByItsAnswers(t *testing.T) {
	for name, test := range map[string]struct {
		answers []string // to discover, initialize, and a second discover
		era     client.Era
	}{
		"older":                    {[]string{refusal, initialization}, client.SessionEra},
		"refuses initialize":       {[]string{discovery, refusal}, client.StatelessEra},
		"speaks both at once":      {[]string{discovery, initialization, discovery}, client.StatelessEra},
		"is bound by initializing": {[]string{discovery, initialization, refusal}, client.SessionEra},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dials := 0
				conn := connect(t, client.Config{Dial: func(context.Context) (io.ReadWriteCloser, error) {
					dials++
					near, far := net.Pipe()
					go answerLate(far, test.answers)
					return near, nil
				}})
				want(t, conn.Server().Era, test.era)
				want(t, dials, 1)
			})
		})
	}
}

func answerLate(pipe net.Conn, answers []string) {
	lines, start := wire.NewLineReader(pipe, 1<<20), time.Now()
	for n := 0; ; n++ {
		line, err := lines.Next()
		if err != nil {
			return
		}
		if m, _ := wire.ParseFromClient(line); m.Kind == wire.Request {
			time.AfterFunc(time.Minute-time.Since(start), func() { fmt.Fprintf(pipe, `{"jsonrpc":"2.0","id":%s,%s}`+"\n", m.ID, answers[n]) })
		}
	}
}

func TestRemoteHandshakeFailuresNameTheirCause(t *testing.T) {
	login := func(v visit) { v.refuse(http.StatusUnauthorized, "WWW-Authenticate", "Bearer") }
	wrongMethod := func(v visit) { v.refuse(http.StatusMethodNotAllowed) }
	for cause, r := range map[string]routes{
		"401 Unauthorized":     {"server/discover": login},
		"HTTP 401":             {"initialize": wrongMethod, "GET": login},
		"unknown MCP revision": {"initialize": func(v visit) { v.answer(`{"protocolVersion":"1999-01-01"}`) }},
		"HTTP 405":             {"initialize": wrongMethod, "GET": func(v visit) { v.stream("event: endpoint\ndata: http://other.invalid/") }},
	} {
		synctest.Test(t, func(t *testing.T) {
			handler := &site{era: client.SessionEra, routes: r, visits: map[string]int{}}
			server := httptest.NewTestServer(t, handler)
			cfg := client.Config{HTTPClient: server.Client()}
			cfg.URL = server.URL + "/mcp?key=secret"
			_, err := client.Connect(t.Context(), cfg)
			wantIs(t, err)
			wantContains(t, err.Error(), cause)
			<-wantAs[*client.ConnectError](t, err).Gone()
			if handler.count("initialize") > 1 {
				t.Errorf("%s: initialize was posted again", cause)
			}
		})
	}
}

package client_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// visit is one HTTP request to a site.
type visit struct {
	http.ResponseWriter
	*http.Request
	message *client.Message // nil unless it is a POST
	n       int             // 1 for the first of its kind
}

func (v visit) answer(result string) {
	v.ResponseWriter.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(v.ResponseWriter, "{\n\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":%s}", v.message.ID, result)
}

func (v visit) refuse(status int, header ...string) {
	if len(header) == 2 {
		v.ResponseWriter.Header().Set(header[0], header[1])
	}
	v.WriteHeader(status)
}

func (v visit) stream(format string, args ...any) {
	v.ResponseWriter.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(v.ResponseWriter, format+"\n\n", args...)
	http.NewResponseController(v.ResponseWriter).Flush()
}

func (v visit) header(name string) string { return v.Request.Header.Get(name) }

// routes holds a site's handlers, by MCP method or else by HTTP method.
type routes map[string]func(visit)

// site is an HTTP server in a bubble. What it has no route for, it handles as a plain server of its era would.
type site struct {
	era    client.Era
	routes routes

	mu     sync.Mutex
	visits map[string]int
}

func (s *site) count(kind string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.visits[kind]
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v, kind := visit{ResponseWriter: w, Request: r}, r.Method
	if body, _ := io.ReadAll(r.Body); len(body) > 0 {
		v.message, _ = wire.ParseFromClient(body)
		kind = v.message.Method
	}
	s.mu.Lock()
	s.visits[kind]++
	v.n = s.visits[kind]
	s.mu.Unlock()
	switch {
	case s.routes[kind] != nil:
		s.routes[kind](v)
	case kind == "initialize" && s.era == client.SessionEra:
		w.Header().Set(wire.HeaderSession, "secret-session")
		v.answer(`{"protocolVersion":"2025-06-18","capabilities":{}}`)
	case kind == "server/discover" && s.era == client.StatelessEra:
		v.answer(`{"supportedVersions":["2026-07-28"],"capabilities":{}}`)
	case kind == "initialize", kind == "server/discover":
		v.refuse(http.StatusBadRequest)
	case v.message == nil:
		v.refuse(http.StatusMethodNotAllowed)
	case v.message.Kind == wire.Request:
		v.answer(`{}`)
	default:
		v.refuse(http.StatusAccepted)
	}
}

func browse(t *testing.T, s script, r routes, test func(t *testing.T, conn *client.Conn, s *site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		handler := &site{era: s.era, routes: r, visits: map[string]int{}}
		server := httptest.NewTestServer(t, handler)
		cfg := s.config
		cfg.HTTPClient, cfg.Capabilities = server.Client(), client.Raw(canAsk)
		cfg.URL = server.URL + "/mcp?key=secret"
		conn := connect(t, cfg)
		want(t, conn.Server().Era, s.era)
		test(t, conn, handler)
	})
}

func TestStatusesAreJudgedTruthfully(t *testing.T) {
	for status, outcome := range map[int]error{
		http.StatusAccepted:              client.ErrUnknown,
		http.StatusSeeOther:              client.ErrUnknown,
		http.StatusBadRequest:            client.ErrUnknown, // the session is fine, so who knows
		http.StatusForbidden:             client.ErrUnknown,
		http.StatusInternalServerError:   client.ErrUnknown,
		http.StatusBadGateway:            client.ErrUnknown,
		http.StatusUnauthorized:          client.ErrNotSent,
		http.StatusRequestEntityTooLarge: client.ErrNotSent,
		http.StatusTooManyRequests:       client.ErrNotSent,
	} {
		browse(t, session, routes{"tools/call": func(v visit) { v.refuse(status, "Location", "/mcp") }}, func(t *testing.T, conn *client.Conn, s *site) {
			_, err := conn.CallTool(t.Context(), "pay", nil)
			wantIs(t, err, outcome)
			want(t, s.count("tools/call"), 1)
			must(t, conn.Err())
		})
	}
}

func TestServersOwnErrorIsItsAnswerWhateverTheStatus(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusNotFound, http.StatusInternalServerError} {
		for _, era := range bothEras {
			browse(t, script{era: era}, routes{"tools/call": func(v visit) {
				v.refuse(status)
				fmt.Fprintf(v.ResponseWriter, `{"jsonrpc":"2.0","id":%s,"error":{"code":404,"message":"session not found"}}`, v.message.ID)
			}}, func(t *testing.T, conn *client.Conn, _ *site) {
				_, err := conn.CallTool(t.Context(), "pay", nil)
				want(t, wantAs[*client.ServerError](t, err).Code, 404)
				must(t, conn.Err())
			})
		}
	}
}

func TestLostSessionEndsTheConnectionAndOnly404ProvesThatNoCallRan(t *testing.T) {
	for status, outcome := range map[int]error{http.StatusNotFound: client.ErrNotSent, http.StatusBadRequest: client.ErrUnknown} {
		forgotten := func(v visit) {
			time.Sleep(time.Duration(v.n) * 100 * time.Millisecond)
			v.refuse(status)
		}
		browse(t, session, routes{"tools/call": forgotten, "ping": forgotten}, func(t *testing.T, conn *client.Conn, _ *site) {
			for _, op := range []*client.Operation{conn.Start(pay()), conn.Start(pay()), conn.Start(pay())} {
				_, err := op.Next(t.Context())
				wantIs(t, err, outcome, client.ErrSessionLost)
				wantIs(t, conn.Err(), client.ErrSessionLost)
			}
		})
	}
}

func TestSessionIsCheckedBeforeACallOnceItsStreamHasEnded(t *testing.T) {
	browse(t, session, routes{
		"GET":  func(v visit) { v.stream(": about to restart") },
		"ping": func(v visit) { v.refuse(http.StatusBadRequest) },
	}, func(t *testing.T, conn *client.Conn, s *site) {
		synctest.Wait()
		_, err := conn.CallTool(t.Context(), "pay", nil)
		wantIs(t, err, client.ErrNotSent, client.ErrSessionLost)
		want(t, s.count("tools/call"), 0)
	})
}

func TestBrokenConnectionIsNotRetried(t *testing.T) {
	idempotent := script{era: client.StatelessEra, config: client.Config{Header: http.Header{"Idempotency-Key": {"k"}}}}
	browse(t, idempotent, routes{"tools/call": func(visit) { panic(http.ErrAbortHandler) }}, func(t *testing.T, conn *client.Conn, s *site) {
		_, err := conn.CallTool(t.Context(), "pay", nil)
		wantIs(t, err, client.ErrUnknown)
		want(t, s.count("tools/call"), 1)
		must(t, conn.Ping(t.Context()))
	})
}

func TestUnreachableServerIsNotSentTo(t *testing.T) {
	for _, era := range bothEras {
		server := httptest.NewUnstartedServer(&site{era: era, visits: map[string]int{}})
		server.Config.SetKeepAlivesEnabled(false)
		server.Start()
		conn := connect(t, client.Config{URL: server.URL + "?key=secret"})
		server.Close()
		_, err := conn.CallTool(t.Context(), "pay", nil)
		wantIs(t, err, client.ErrNotSent, client.ErrUnreachable)
		want(t, conn.Err() != nil, era == client.SessionEra)
	}
}

func TestRedirectsStayWithinTheOriginAndLaterCallsGoStraightThere(t *testing.T) {
	for location, pings := range map[string]int{"/mcp/": 2, "http://other.invalid/secret": 1, "/mcp": 6} {
		moved := func(v visit) {
			if v.URL.Path == "/mcp/" {
				v.answer(finished)
			} else {
				v.refuse(http.StatusTemporaryRedirect, "Location", location)
			}
		}
		browse(t, session, routes{"ping": moved, "tools/call": moved}, func(t *testing.T, conn *client.Conn, s *site) {
			err := conn.Ping(t.Context())
			want(t, s.count("ping"), pings)
			if location != "/mcp/" {
				wantIs(t, err, client.ErrNotSent)
				return
			}
			_, err = conn.CallTool(t.Context(), "pay", nil)
			must(t, err)
			want(t, s.count("tools/call"), 1)
		})
	}
}

func TestRedirectedCallIsNotSentAgain(t *testing.T) {
	moved := func(v visit) { v.refuse(http.StatusPermanentRedirect, "Location", "/new") }
	browse(t, session, routes{"tools/call": moved}, func(t *testing.T, conn *client.Conn, s *site) {
		_, err := conn.CallTool(t.Context(), "pay", nil)
		wantIs(t, err, client.ErrUnknown)
		want(t, s.count("tools/call"), 1)
		want(t, conn.Err() != nil, true)
	})
}

func TestBrokenStreamIsResumedAfterItsRetryTime(t *testing.T) {
	var id client.Raw
	browse(t, session, routes{
		"tools/call": func(v visit) {
			id = v.message.ID
			v.stream("id: e1\nretry: 7000\ndata:")
		},
		"GET": func(v visit) {
			switch v.header(wire.HeaderLastEventID) {
			case "e1":
				v.stream("id: e2\ndata:")
			case "e2":
				v.stream(`data: {"jsonrpc":"2.0","id":%s,"result":%s}`, id, finished)
			default:
				v.refuse(http.StatusMethodNotAllowed)
			}
		},
	}, func(t *testing.T, conn *client.Conn, s *site) {
		start := time.Now()
		want(t, callText(t, conn, "pay", nil), "done")
		want(t, time.Since(start), 14*time.Second)
		want(t, s.count("tools/call"), 1)
	})
}

func TestStreamThatCannotBeResumedIsUnknown(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusUnauthorized, http.StatusServiceUnavailable} {
		browse(t, session, routes{
			"tools/call": func(v visit) { v.stream("id: e1\ndata:") },
			"GET":        func(v visit) { v.refuse(status) },
		}, func(t *testing.T, conn *client.Conn, s *site) {
			_, err := conn.CallTool(t.Context(), "pay", nil)
			wantIs(t, err, client.ErrUnknown)
			want(t, wantAs[*client.StatusError](t, err).Code, status)
			want(t, s.count("tools/call"), 1)
		})
	}
}

func TestUnreadableHTTPAnswersAreUnknown(t *testing.T) {
	small := script{era: client.SessionEra, config: client.Config{MaxMessageBytes: 1000}}
	large := strings.Repeat("x", 9000)
	for cause, handlers := range map[string][]func(visit){
		"not valid JSON": {
			func(v visit) { v.answer(`{"secret":NaN}`) },
			func(v visit) { v.stream(`data: {"jsonrpc":"2.0","id":%s,"result":NaN}`, v.message.ID) },
		},
		"larger than": {
			func(v visit) { v.answer(`"` + large + `"`) },
			func(v visit) { v.stream("id: 1\ndata:\n\ndata: %s", large) },
		},
	} {
		for _, handler := range handlers {
			browse(t, small, routes{"tools/call": handler}, func(t *testing.T, conn *client.Conn, _ *site) {
				_, err := conn.CallTool(t.Context(), "pay", nil)
				wantIs(t, err, client.ErrUnknown)
				wantContains(t, err.Error(), cause)
			})
		}
	}
}

func TestSharedStreamIsKeptOpenAndTheSessionDeleted(t *testing.T) {
	notes := 0
	listening := script{era: client.SessionEra, config: client.Config{OnNotification: func(*client.Message) { notes++ }}}
	browse(t, listening, routes{
		"GET": func(v visit) {
			if v.n == 1 || v.header(wire.HeaderLastEventID) == "e1" {
				v.stream("id: e%d\ndata: {\"jsonrpc\":\"2.0\",\"method\":%q}", v.n, wire.ToolsChanged)
			} else {
				<-v.Context().Done()
			}
		},
		"DELETE": func(v visit) {
			if got := v.header(wire.HeaderSession) + " " + v.header(wire.HeaderVersion); got != "secret-session 2025-06-18" {
				t.Errorf("DELETE came with %q", got)
			}
		},
	}, func(t *testing.T, conn *client.Conn, s *site) {
		pass(time.Minute)
		want(t, notes, 2)
		conn.Close()
		want(t, s.count("DELETE"), 1)
	})
}

func TestQuestionOnACallsStreamBelongsToThatCall(t *testing.T) {
	browse(t, session, routes{"tools/call": func(v visit) {
		if v.message.Body.Text("name") == "ask" {
			v.stream(`data: {"jsonrpc":"2.0","id":"q",%s`, askName[1:])
		}
		<-v.Context().Done()
	}}, func(t *testing.T, conn *client.Conn, s *site) {
		asker, other := conn.Start(toolCall("ask", `{}`, ownedBy("a"))), conn.Start(pay(ownedBy("b")))
		p := &peer{T: t}
		p.event(asker)
		p.noEvent(other)
		must(t, asker.Answer(answer("q1")))
		synctest.Wait()
		want(t, s.count(""), 1)
	})
}

// wallet hands out the token "secret-N", where N counts its renewals.
type wallet struct {
	mu       sync.Mutex
	renewals int
	lifetime time.Duration
	revoked  chan struct{}
	failure  error
}

func (w *wallet) Token(context.Context) (client.Token, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	token := client.Token{Value: fmt.Sprint("secret-", w.renewals), Revoked: w.revoked}
	if w.lifetime > 0 {
		token.Expiry = time.Now().Add(w.lifetime)
	}
	return token, nil
}

func (w *wallet) Rejected(context.Context, client.Token, *http.Response) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.renewals++
	return w.failure
}

func holding(w *wallet) script {
	return script{era: client.StatelessEra, config: client.Config{Credentials: w}}
}

func TestRejectedTokenIsRenewedABoundedNumberOfTimes(t *testing.T) {
	for name, test := range map[string]struct {
		status    int
		challenge string
		good      string
		failure   error
		calls     int
		outcome   error
	}{
		"expired":     {status: 401, challenge: "Bearer", good: "secret-1", calls: 2},
		"step-up":     {status: 403, challenge: `Bearer error="insufficient_scope"`, good: "secret-1", calls: 2},
		"bare 403":    {status: 403, good: "secret-1", calls: 1, outcome: client.ErrUnknown},
		"never good":  {status: 401, challenge: "Bearer", calls: 3, outcome: client.ErrNotSent},
		"needs login": {status: 401, challenge: "Bearer", failure: client.ErrNeedsLogin, calls: 1, outcome: client.ErrNeedsLogin},
	} {
		t.Run(name, func(t *testing.T) {
			browse(t, holding(&wallet{failure: test.failure}), routes{"tools/call": func(v visit) {
				if v.header("Authorization") == "Bearer "+test.good {
					v.answer(finished)
				} else {
					v.refuse(test.status, "WWW-Authenticate", test.challenge)
				}
			}}, func(t *testing.T, conn *client.Conn, s *site) {
				if _, err := conn.CallTool(t.Context(), "pay", nil); test.outcome == nil {
					must(t, err)
				} else {
					wantIs(t, err, test.outcome)
				}
				want(t, s.count("tools/call"), test.calls)
			})
		})
	}
}

func TestPrintedTokenHidesItsValue(t *testing.T) {
	token := client.Token{Value: "secret"}
	want(t, strings.Contains(fmt.Sprintf("%v %+v %#v", token, token, token), "secret"), false)
}

func TestRefreshedTokenNeverMovesIntoARunningOperation(t *testing.T) {
	w := new(wallet)
	var tokens []string
	browse(t, holding(w), routes{"tools/call": func(v visit) {
		if tokens = append(tokens, v.header("Authorization")); v.n == 3 {
			v.refuse(http.StatusUnauthorized)
			return
		}
		_ = w.Rejected(v.Context(), client.Token{}, nil) // as if for another call
		v.answer(`{"resultType":"input_required",` + oneQuestion + `}`)
	}}, func(t *testing.T, conn *client.Conn, _ *site) {
		_, err := conn.Do(t.Context(), pay(), accepting)
		wantIs(t, err, client.ErrUnknown)
		want(t, fmt.Sprint(tokens), "[Bearer secret-0 Bearer secret-0 Bearer secret-0]")
	})
}

func TestLapsedTokenEndsTheOperationAndItsCallback(t *testing.T) {
	asking := routes{"tools/call": func(v visit) { v.answer(`{"resultType":"input_required",` + oneQuestion + `}`) }}
	for _, cause := range []error{client.ErrTokenExpired, client.ErrTokenRevoked} {
		w := new(wallet)
		browse(t, holding(w), asking, func(t *testing.T, conn *client.Conn, s *site) {
			if cause == client.ErrTokenExpired { //nolint:errorlint // choosing the case, not matching an error
				w.lifetime = time.Minute
			} else {
				w.revoked = make(chan struct{})
				time.AfterFunc(time.Minute, func() { close(w.revoked) })
			}
			start := time.Now()
			_, err := conn.Do(t.Context(), pay(), waitingHost)
			wantIs(t, err, client.ErrUnknown, cause)
			want(t, time.Since(start), time.Minute)
			want(t, s.count("tools/call"), 1)
		})
	}
}

// The SDK refuses a request whose Mcp-Method, Mcp-Name or Mcp-Param headers disagree with its body.
func TestGoSDKServerOverHTTP(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk"}, nil)
	schema := args{"type": "object", "properties": args{"region": args{"type": "string", "x-mcp-header": "Region"}}}
	server.AddTool(&mcp.Tool{Name: "locate", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(r.Params.Arguments)}}}, nil
	})
	get := func(*http.Request) *mcp.Server { return server }
	for name, test := range map[string]struct {
		handler http.Handler
		era     client.Era
	}{
		"sessions":  {mcp.NewStreamableHTTPHandler(get, nil), client.SessionEra},
		"stateless": {mcp.NewStreamableHTTPHandler(get, &mcp.StreamableHTTPOptions{Stateless: true}), client.StatelessEra},
		"old SSE":   {mcp.NewSSEHandler(get, nil), client.SessionEra},
	} {
		t.Run(name, func(t *testing.T) {
			remote := httptest.NewServer(test.handler)
			t.Cleanup(remote.Close)
			conn := connect(t, client.Config{URL: remote.URL, OnNotification: func(*client.Message) {}})
			want(t, conn.Server().Era, test.era)
			want(t, callText(t, conn, "locate", args{"region": " 世界\n"}), `{"region":" 世界\n"}`)
		})
	}
}

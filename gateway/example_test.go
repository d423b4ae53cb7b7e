package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/pool"
)

// A gateway serves other servers and Go functions side by side, as SERVER__TOOL at /mcp.
func Example() {
	ctx := context.Background()
	clock := &gateway.Toolset{Name: "clock"}
	clock.Add(gateway.Tool{Name: "now", Idempotent: true}, func(context.Context, *gateway.ToolCall, struct{}) (string, error) {
		return time.Now().String(), nil
	})
	g, err := gateway.New(ctx, gateway.Options{StateDir: "state", Toolsets: []*gateway.Toolset{clock}})
	if err != nil {
		log.Fatal(err)
	}
	memory := pool.Server{Name: "memory", Command: "npx", Args: []string{"-y", "@modelcontextprotocol/server-memory"}}
	if err := g.Apply(gateway.Config{Servers: []pool.Server{memory}}); err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(http.ListenAndServe("127.0.0.1:8080", g)) }()
	log.Print(g.Run(ctx))
}

// A caller sees only the errors that a tool marks as public.
func ExampleToolset_Add() {
	type division struct {
		Dividend int `json:"dividend"`
		Divisor  int `json:"divisor" jsonschema:"must not be zero"`
	}
	tools := &gateway.Toolset{Name: "maths"}
	tools.Add(gateway.Tool{Name: "divide"}, func(_ context.Context, _ *gateway.ToolCall, d division) (string, error) {
		if d.Divisor == 0 {
			return "", gateway.Public(errors.New("cannot divide by zero"))
		}
		return fmt.Sprint(d.Dividend / d.Divisor), nil
	})
	_, conn, stop := serve(gateway.Options{Toolsets: []*gateway.Toolset{tools}})
	defer stop()

	show(conn.CallTool(context.Background(), "maths__divide", division{84, 2}))
	show(conn.CallTool(context.Background(), "maths__divide", division{84, 0}))
	// Output:
	// 42
	// cannot divide by zero
}

// A tool asks in the middle of its work, whichever revision its client speaks.
func ExampleToolCall_Elicit() {
	type address struct {
		Street string `json:"street"`
	}
	tools := &gateway.Toolset{Name: "shop"}
	tools.Add(gateway.Tool{Name: "ship"}, func(ctx context.Context, call *gateway.ToolCall, _ struct{}) (string, error) {
		to, err := call.Elicit[address](ctx, "Where to?")
		return "on its way to " + to.Street, err
	})
	_, conn, stop := serve(gateway.Options{Toolsets: []*gateway.Toolset{tools}})
	defer stop()

	show(conn.CallToolWith(context.Background(), "shop__ship", nil, client.Host{
		Ask: func(context.Context, client.Question) (client.Answer, error) {
			return client.Accept(address{"Harbour Road"})
		},
	}))
	show(conn.CallToolWith(context.Background(), "shop__ship", nil, client.Host{
		Ask: func(context.Context, client.Question) (client.Answer, error) { return client.Decline(), nil },
	}))
	// Output:
	// on its way to Harbour Road
	// the user declined
}

// A suspended call holds no goroutine. Its tool is called again with the verdict, on any replica.
func ExampleToolCall_Suspend() {
	tools := &gateway.Toolset{Name: "shop"}
	tools.Add(gateway.Tool{Name: "buy"}, func(_ context.Context, call *gateway.ToolCall, _ struct{}) (string, error) {
		resumed, err := call.Resumed[int]()
		switch {
		case err != nil:
			return "", err
		case resumed == nil:
			return "", call.Suspend("buy a boat for €900", 900)
		case !resumed.Approved:
			return "not bought: " + resumed.Reason, nil
		}
		return fmt.Sprintf("bought for €%d", resumed.State), nil
	})
	g, conn, stop := serve(gateway.Options{Toolsets: []*gateway.Toolset{tools}})
	defer stop()

	// For a client that has tasks, a held call becomes one.
	ctx := context.Background()
	show(conn.CallToolWith(ctx, "shop__buy", nil, client.Host{OnTask: func(*client.Task) {
		held, _ := g.Approvals(ctx, gateway.Local)
		for _, call := range held {
			fmt.Println("approving:", call.Summary)
			if _, err := g.Decide(ctx, gateway.Local, call.Ticket, gateway.Verdict{Approve: true}); err != nil {
				log.Print(err)
			}
		}
	}}))
	// Output:
	// approving: buy a boat for €900
	// bought for €900
}

// An authenticator can refuse single methods: here anyone may look, and calling takes a token.
func ExampleAuthenticatorFunc() {
	visitor := &gateway.Principal{Name: "visitor", Allow: []string{"*"}}
	_, conn, stop := serve(gateway.Options{
		Authenticator: gateway.AuthenticatorFunc(func(r *http.Request, method string, _ []byte) (*gateway.Principal, error) {
			if method == "tools/call" && !isMember(r) {
				return nil, &gateway.Denial{Status: http.StatusUnauthorized, Challenge: "Bearer", Message: "members only"}
			}
			return visitor, nil
		}),
	})
	defer stop()

	_, err := conn.Tools(context.Background())
	fmt.Println("listed:", err == nil)
	_, err = conn.CallTool(context.Background(), "shop__buy", nil)
	fmt.Println("called:", err == nil)
	// Output:
	// listed: true
	// called: false
}

// isMember stands for a check of the request's token.
func isMember(*http.Request) bool { return false }

// serve runs a gateway, and connects a client to it.
func serve(options gateway.Options) (g *gateway.Gateway, conn *client.Conn, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	options.StateDir = must(os.MkdirTemp("", "gateway"))
	g = must(gateway.New(ctx, options))
	stopped := make(chan error)
	go func() { stopped <- g.Run(ctx) }()
	server := httptest.NewServer(g)
	conn = must(client.Connect(ctx, client.Config{URL: server.URL + "/mcp", Capabilities: client.Raw(`{"elicitation":{}}`)}))
	return g, conn, func() {
		conn.Close()
		cancel()
		if err := <-stopped; err != nil {
			panic(err)
		}
		server.Close()
		_ = os.RemoveAll(options.StateDir)
	}
}

func show(result *client.ToolResult, err error) { fmt.Println(must(result, err).Text()) }

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

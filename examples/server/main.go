// Server is an MCP server with a durable tool. A large refund waits for a person's approval, for up to an hour,
// and is still waiting if the program is killed and started again.
//
//	go run ./examples/server
//	holdfast call --url http://127.0.0.1:8080 shop refund '{"order": "A7", "euros": 250}'
//	curl http://127.0.0.1:8080/approvals
//	curl -X POST http://127.0.0.1:8080/approvals/TICKET
//
// It has no Authenticator, so every caller may approve. Keep it on loopback.
package main

import (
	"context"
	"encoding/json/v2"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/holdfast-mcp/holdfast/gateway"
)

// A request is the tool's arguments, and the source of its schema.
type request struct {
	Order string `json:"order" jsonschema:"the order's number"`
	Euros int    `json:"euros" jsonschema:"how much to pay back"`
}

// refund runs a second time if it suspends itself, perhaps in another process.
func refund(_ context.Context, call *gateway.ToolCall, r request) (string, error) {
	resumed, err := call.Resumed[time.Time]()
	switch {
	case err != nil:
		return "", err
	case r.Euros <= 0:
		return "", gateway.Public(errors.New("the amount must be positive"))
	case r.Euros <= 100:
		return pay(r, time.Now()), nil
	case resumed == nil:
		return "", call.Suspend(fmt.Sprintf("refund €%d for order %s", r.Euros, r.Order), time.Now())
	case !resumed.Approved:
		return "The refund was turned down: " + resumed.Reason, nil
	}
	return pay(r, resumed.State), nil
}

// pay is never repeated, whatever fails, since the tool is not marked Idempotent.
func pay(r request, asked time.Time) string {
	slog.Info("paid", "order", r.Order, "euros", r.Euros)
	return fmt.Sprintf("Refunded €%d, as asked on %s.", r.Euros, asked.Format(time.DateOnly))
}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	state := flag.String("state", "shop-state", "the folder that keeps calls across restarts")
	flag.Parse()
	if err := run(*address, *state); err != nil {
		log.Fatal(err)
	}
}

func run(address, state string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}

	shop := &gateway.Toolset{Name: "shop"}
	shop.Add(gateway.Tool{Name: "refund", Description: "Pays a customer back."}, refund)
	g, err := gateway.New(ctx, gateway.Options{StateDir: state, Toolsets: []*gateway.Toolset{shop}, Logger: slog.Default()})
	if err != nil {
		return err
	}

	// The gateway stops first, so that its last answers still get out.
	server := &http.Server{Handler: routes(g), ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() {
		log.Print(server.Serve(listener))
		stop()
	}()
	return g.Run(ctx)
}

// routes mounts the gateway beside the program's own pages.
func routes(g *gateway.Gateway) http.Handler {
	desk := http.NewServeMux()
	desk.HandleFunc("GET /approvals", func(w http.ResponseWriter, r *http.Request) {
		held, err := g.Approvals(r.Context(), gateway.PrincipalOf(r.Context()))
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.MarshalWrite(w, held); err != nil {
			log.Print(err)
		}
	})
	desk.HandleFunc("POST /approvals/{ticket}", func(w http.ResponseWriter, r *http.Request) {
		_, err := g.Decide(r.Context(), gateway.PrincipalOf(r.Context()), r.PathValue("ticket"), gateway.Verdict{Approve: true})
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		}
	})

	mux := http.NewServeMux()
	mux.Handle("/", g)
	mux.Handle("/approvals", g.Protect(desk))
	mux.Handle("/approvals/", g.Protect(desk))
	return mux
}

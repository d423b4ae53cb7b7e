package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/survivor"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

// startsAtOnce keeps a check of many servers from making each of them slow.
const startsAtOnce = 8

// Check implements [api.Daemon].
func (d *daemon) Check(ctx context.Context) api.Checkup { return d.check(ctx, d.gateway.Root()) }

func (d *daemon) serveCheck(w http.ResponseWriter, r *http.Request) {
	request, err := api.ReadAttachment(r)
	if err != nil {
		api.Answer(w, nil, err)
		return
	}
	a, err := d.attach(request, func() {})
	if err != nil {
		api.Answer(w, nil, err)
		return
	}
	defer d.detach(a)
	checkup := d.check(r.Context(), a.view)
	if _, _, err := d.workspace(a.Dir); err != nil {
		checkup.Problems = append(checkup.Problems, err.Error())
	}
	api.Answer(w, checkup, nil)
}

func (d *daemon) check(ctx context.Context, parent *pool.View) (checkup api.Checkup) {
	d.mu.Lock()
	checkup.Warnings = slices.Clone(d.config.Warnings)
	if d.configError != nil {
		checkup.Problems = append(checkup.Problems, d.configError.Error())
	}
	d.mu.Unlock()

	view := parent.Child(pool.ViewOptions{Principal: gateway.PrincipalOf(ctx).Name, Capabilities: wire.Raw(api.TerminalCapabilities)})
	defer view.Close()
	servers := view.Servers()
	checkup.Servers = make([]api.Finding, len(servers))
	var checks errgroup.Group
	checks.SetLimit(startsAtOnce)
	for i, server := range servers {
		checks.Go(func() error {
			checkup.Servers[i] = examine(ctx, view, server)
			return nil
		})
	}
	_ = checks.Wait()
	checkup.Survivors = d.survivors(ctx, servers)

	for _, status := range view.Status() {
		for _, dropped := range status.Dropped {
			checkup.Warnings = append(checkup.Warnings, fmt.Sprintf("%s: %s", status.Name, dropped))
		}
	}
	return checkup
}

func (d *daemon) survivors(ctx context.Context, servers []*pool.Server) []survivor.Survivor {
	running := map[string]int{}
	for _, status := range d.gateway.Pool().Status() {
		if status.PID != 0 || status.State == pool.StateStarting {
			running[status.Name]++
		}
	}
	survivors := survivor.Processes(string(d.Dir))
	for _, s := range servers {
		// Asking about containers runs the server's own command.
		if s.Command != "" && !s.Untrusted && s.Broken == nil {
			survivors = append(survivors, survivor.Containers(ctx, s.Name, append([]string{s.Command}, s.Args...), running[s.Name])...)
		}
	}
	return survivors
}

func examine(ctx context.Context, view *pool.View, server *pool.Server) api.Finding {
	began := time.Now()
	err := reach(ctx, view, server.Name)
	var catalog *pool.Catalog
	if err == nil {
		catalog, err = view.Catalog(ctx, server.Name)
	}
	finding := api.Finding{Name: server.Name, State: pool.StateReady, Took: time.Since(began).Milliseconds()}
	if err == nil {
		finding.Tools = len(catalog.Tools)
		return finding
	}

	for _, status := range view.Status() {
		if status.Name == server.Name {
			finding.State = status.State
		}
	}
	if outcome, ok := errors.AsType[*client.OutcomeError](err); ok && outcome.Cause != nil {
		err = outcome.Cause
	}
	if finding.State != pool.StateDisabled && finding.State != pool.StateUntrusted {
		finding.Error = err.Error()
	}
	finding.Fix = advise(server, finding.State)
	return finding
}

// reach makes a request that the server itself must answer: a catalogue could come from the cache.
func reach(ctx context.Context, view *pool.View, server string) error {
	call := view.Start(server, pool.Request{Method: "tools/list", Limits: client.Relay})
	defer call.Close()
	for {
		if event, err := call.Next(ctx); err != nil || event.Reply != nil {
			return err
		}
	}
}

func advise(server *pool.Server, state pool.State) string {
	switch {
	case state == pool.StateUntrusted:
		return "to use it, run: holdfast trust"
	case server.Disabled:
		return `to use it, take "disabled" out of its entry`
	case state == pool.StateDisabled:
		return "to use it, run: holdfast enable " + server.Name
	case state == pool.StateNeedsLogin:
		return "run: holdfast login " + server.Name
	case server.Broken != nil:
		return "correct its entry, or the environment that it is started from"
	case server.URL != "":
		return `check its "url" and "headers", and that the server is up`
	}
	return "correct that, and run doctor again; for all that it printed, run: holdfast logs " + server.Name
}

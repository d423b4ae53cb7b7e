package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/pool"
)

const noServers = "No servers yet. Run `holdfast import` or `holdfast add`; a wrapped server shows once its client is open."

var errGatewayStopped = errors.New("the gateway has stopped")

func (a *app) statusCommand() *cobra.Command {
	var asJSON, watch bool
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each server's state",
		Example: `  holdfast status
  holdfast status --watch --json    # then one line for each change`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			gateway, err := a.connect()
			if err != nil {
				return err
			}
			if watch {
				return a.watchStatus(cmd.Context(), gateway, asJSON)
			}
			status, err := gateway.Status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return a.printJSON(status)
			}
			a.printStatus(status)
			return nil
		},
	}
	jsonFlag(command, &asJSON)
	command.Flags().BoolVarP(&watch, "watch", "w", false, "then print each change")
	return a.remoteFlags(command)
}

func (a *app) watchStatus(ctx context.Context, gateway *api.Client, asJSON bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events, err := gateway.Events(ctx) // first, so that no change falls between
	if err != nil {
		return err
	}
	status, err := gateway.Status(ctx)
	if err != nil {
		return err
	}
	if asJSON {
		a.printLine(status)
	} else {
		a.printStatus(status)
		fmt.Fprintln(a.stdout)
	}
	for event, err := range events {
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", errGatewayStopped, err)
		case asJSON:
			a.printLine(event)
		default:
			fmt.Fprintln(a.stdout, a.clock(event.Time), a.paint(stateStyle(event.State), indented(event.String())))
		}
	}
	return errGatewayStopped
}

func (a *app) printStatus(status api.Status) {
	if g := status.Gateway; g.PID != 0 {
		fmt.Fprintf(a.stdout, "holdfast %s, process %d, up %s, %s\n\n",
			oneLine(g.Version), g.PID, brief(time.Since(g.Started)), oneLine(cmp.Or(g.URL, "in the background")))
	}
	if broken := status.Gateway.ConfigError; broken != "" {
		fmt.Fprintf(a.stdout, "%s %s\n\n", a.paint(red, "The config is broken, so the last good one stays:"), indented(broken))
	}
	if len(status.Servers) == 0 {
		fmt.Fprintln(a.stdout, noServers)
		return
	}
	t := a.table("SERVER", "STATE", "FOR", "PRINCIPAL", "PID", "MEMORY", "TOOLS", "CLIENTS", "CALLS", "RESTARTS", "FOLDER")
	for _, s := range status.Servers {
		var since, memory string
		if !s.Since.IsZero() {
			since = brief(time.Since(s.Since))
		}
		if s.Memory > 0 {
			memory = byteSize(s.Memory)
		}
		t.row(s.Name, string(s.State), since, s.Principal, positive(s.PID), memory,
			positive(s.Tools), positive(s.Clients), positive(s.Calls), positive(s.Restarts), fromHome(s.Dir))
		t.paint(1, stateStyle(s.State))
	}
	t.print()
	a.printNotes(status.Servers)
}

// printNotes prints what does not fit in the table.
func (a *app) printNotes(servers []api.Server) {
	printed := map[string]bool{}
	for _, s := range servers {
		for _, note := range notes(s) {
			if line := a.paint(bold, oneLine(s.Name)) + ": " + indented(note); !printed[line] {
				printed[line] = true
				fmt.Fprintf(a.stdout, "\n%s\n", line)
			}
		}
	}
}

func notes(s api.Server) (notes []string) {
	switch failure := s.LastFailure; {
	case s.State == pool.StateUntrusted:
		notes = append(notes, "comes from a folder's .mcp.json; to use it, run `holdfast trust` there")
	case s.State == pool.StateNeedsLogin:
		notes = append(notes, "run `holdfast login "+s.Name+"`")
	case failure == nil || s.State == pool.StateDisabled:
	case (s.State == pool.StateReady || s.State == pool.StateIdle) && !failure.Time.IsZero():
		notes = append(notes, fmt.Sprintf("last failed %s ago: %s", brief(time.Since(failure.Time)), failure.Error))
	case failure.Attempt > 0:
		notes = append(notes, fmt.Sprintf("attempt %d of %d failed: %s", failure.Attempt, failure.Attempts, failure.Error))
	default:
		notes = append(notes, failure.Error)
	}
	if len(s.DifferingEnv) > 0 {
		notes = append(notes, "its clients differ in "+strings.Join(s.DifferingEnv, ", ")+
			"\nso they share no process; list those that do not matter under \"ignoreEnv\" in the config")
	}
	return append(notes, s.Dropped...)
}

func stateStyle(state pool.State) style {
	switch state {
	case pool.StateReady:
		return green
	case pool.StateParked, pool.StateNeedsLogin:
		return red
	case pool.StateStarting, pool.StateRestarting, pool.StateUntrusted:
		return yellow
	}
	return plain
}

// positive leaves a zero out of a table.
func positive(n int) string {
	if n == 0 {
		return ""
	}
	return strconv.Itoa(n)
}

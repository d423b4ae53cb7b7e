package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/wire"
	"github.com/holdfast-mcp/holdfast/pool"
)

func (a *app) doctorCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Start each server, and say what is wrong",
		Long: `doctor starts each server that is configured, trusted in this folder, or wrapped by
a client. It says what is wrong and how to fix it, and reports processes and
containers that have outlived their server. It exits with 1 if a server or the
config is broken.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checkup, err := a.check(cmd.Context())
			if err != nil {
				checkup.Problems = []string{err.Error()}
			}
			if !asJSON {
				a.printCheckup(checkup)
			} else if err := a.printJSON(checkup); err != nil {
				return err
			}
			if len(checkup.Problems) > 0 || slices.ContainsFunc(checkup.Servers, func(f api.Finding) bool { return f.Error != "" }) {
				return &exitError{code: exitFailure}
			}
			return nil
		},
	}
	jsonFlag(command, &asJSON)
	return a.remoteFlags(command)
}

func (a *app) check(ctx context.Context) (api.Checkup, error) {
	gateway, err := a.connect()
	if err != nil {
		return api.Checkup{}, err
	}
	defer a.waitFor("starting each server").stop()
	if a.url != "" {
		return gateway.Check(ctx)
	}
	attachment, err := here()
	if err != nil {
		return api.Checkup{}, err
	}
	attachment.Borrow = true
	return gateway.CheckAttached(ctx, attachment)
}

func (a *app) printCheckup(checkup api.Checkup) {
	report := func(s style, verdict, text, fix string) {
		const indent = "\n         "
		text = strings.ReplaceAll(wire.Printable(strings.TrimSpace(text)), "\n", indent)
		fmt.Fprintf(a.stdout, "%s %s\n", a.paint(s, fmt.Sprintf("%-8s", verdict)), text)
		if fix != "" {
			fmt.Fprintf(a.stdout, "%s%s %s\n", indent[1:], a.paint(bold, "fix:"), oneLine(fix))
		}
	}
	for _, problem := range checkup.Problems {
		report(red, "failed", problem, "")
	}
	for _, warning := range checkup.Warnings {
		report(yellow, "warning", warning, "")
	}
	for _, f := range checkup.Servers {
		switch {
		case f.Error != "":
			report(red, "failed", f.Name+": "+f.Error, f.Fix)
		case f.State == pool.StateReady:
			report(green, "ok", fmt.Sprintf("%s: %s, in %s", f.Name, count(f.Tools, "tool"), time.Duration(f.Took)*time.Millisecond), "")
		default:
			report(yellow, "skipped", fmt.Sprintf("%s is %s", f.Name, f.State), f.Fix)
		}
	}
	for _, s := range checkup.Survivors {
		report(yellow, "survivor", fmt.Sprintf("%s has left %s behind", s.Server, s.What), "if it is not meant to stay, run: "+s.Fix)
	}
	if len(checkup.Servers) == 0 && len(checkup.Problems) == 0 {
		fmt.Fprintln(a.stdout, noServers)
	}
}

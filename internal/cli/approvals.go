package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/api"
)

func (a *app) approvalsCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "approvals",
		Short: "List the calls that wait for a decision",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			gateway, err := a.connect()
			if err != nil {
				return err
			}
			held, err := gateway.Approvals(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return a.printJSON(held)
			}
			a.printApprovals(held.Approvals)
			return nil
		},
	}
	jsonFlag(command, &asJSON)
	return a.remoteFlags(command)
}

// printApprovals shortens nothing: a call runs with exactly the arguments that were shown.
func (a *app) printApprovals(approvals []gateway.Approval) {
	if len(approvals) == 0 {
		fmt.Fprintln(a.stdout, "No call is waiting.")
		return
	}
	for _, held := range approvals {
		fmt.Fprintf(a.stdout, "%s  %s calls %s of %s (expires in %s)\n", a.paint(bold, oneLine(held.Ticket)),
			oneLine(held.Principal), a.paint(bold, oneLine(held.Tool)), oneLine(held.Server), brief(time.Until(held.Expires)))
		if held.Summary != "" {
			fmt.Fprintf(a.stdout, "    %s\n", indented(held.Summary))
		}
		if arguments, err := formatJSON(held.Arguments); err == nil {
			fmt.Fprintf(a.stdout, "    %s\n", indented(string(arguments)))
		}
		fmt.Fprintln(a.stdout)
	}
	fmt.Fprintln(a.stdout, "Decide with `holdfast approve TICKET` or `holdfast reject TICKET`.")
}

func (a *app) approveCommand() *cobra.Command {
	return a.decideCommand(true, &cobra.Command{
		Use:     "approve TICKET",
		Short:   "Let a held call run",
		Example: "  holdfast approve TICKET --wait",
	})
}

func (a *app) rejectCommand() *cobra.Command {
	return a.decideCommand(false, &cobra.Command{
		Use:     "reject TICKET",
		Short:   "Refuse a held call",
		Example: `  holdfast reject TICKET --reason "wrong account"`,
	})
}

func (a *app) decideCommand(approve bool, command *cobra.Command) *cobra.Command {
	decision, asJSON := api.Decision{Approve: approve}, false
	command.Args = cobra.ExactArgs(1)
	command.RunE = func(cmd *cobra.Command, args []string) error {
		reply, err := a.decide(cmd.Context(), args[0], decision)
		switch answer := reply.Message(); {
		case err != nil:
			return err
		case answer != nil:
			return a.printReply(answer, asJSON)
		case decision.Wait:
			return errors.New("the call was cancelled before it had an answer")
		case asJSON:
			return a.printJSON(reply)
		case approve:
			fmt.Fprintln(a.stdout, "Approved.")
		default:
			fmt.Fprintln(a.stdout, "Rejected.")
		}
		return nil
	}
	command.Flags().StringVar(&decision.Reason, "reason", "", "tell the caller this `TEXT`")
	command.Flags().BoolVar(&decision.Wait, "wait", false, "wait for the call's answer, and print it")
	jsonFlag(command, &asJSON)
	return a.remoteFlags(command)
}

func (a *app) decide(ctx context.Context, ticket string, decision api.Decision) (api.Reply, error) {
	gateway, err := a.connect()
	if err != nil {
		return api.Reply{}, err
	}
	defer a.waitFor("waiting for the call").stop()
	return gateway.Decide(ctx, ticket, decision)
}

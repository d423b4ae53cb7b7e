package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

func (a *app) callCommand() *cobra.Command {
	var (
		asJSON bool
		key    string
	)
	command := &cobra.Command{
		Use:   "call SERVER TOOL [JSON]",
		Short: "Call a tool",
		Long: `call calls a tool with the arguments in JSON, or on standard input if that is "-".
It shows progress and asks the tool's questions on standard error.

The exit code is 1 if the tool failed, 3 if the call provably did not run, and 4
if it may have run.`,
		Example: `  holdfast call files read_text_file '{"path": "README.md"}'
  holdfast call bank pay - --key invoice-17 < payment.json`,
		Args:              cobra.RangeArgs(2, 3),
		ValidArgsFunction: a.completeServer,
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, err := a.readArguments(args[2:])
			if err != nil {
				return err
			}
			request := client.Request{
				Method: "tools/call",
				Params: wire.Object{{Name: "name", Value: wire.Quote(args[1])}, {Name: "arguments", Value: arguments}},
				Meta:   wire.Object{{Name: wire.MetaProgressToken, Value: wire.Quote("call")}},
				Limits: client.Relay,
			}
			if key != "" {
				request.Meta = request.Meta.With(wire.MetaIdempotencyKey, wire.Quote(key))
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			reply, err := a.call(ctx, args[0], request)
			if err != nil {
				return err
			}
			return a.printReply(reply, asJSON)
		},
	}
	jsonFlag(command, &asJSON)
	command.Flags().StringVar(&key, "key", "", "an idempotency `KEY`: calling again with it joins this call, or gets its result")
	return a.remoteFlags(command)
}

func (a *app) readArguments(args []string) (wire.Raw, error) {
	if len(args) == 0 {
		return wire.Raw("{}"), nil
	}
	data := []byte(args[0])
	if args[0] == "-" {
		var err error
		if data, err = io.ReadAll(a.stdin); err != nil {
			return nil, err
		}
	}
	arguments := wire.Raw(data)
	if err := arguments.Format(); err != nil {
		return nil, usageError("the arguments are not JSON: %w", err)
	}
	if arguments.Kind() != '{' {
		return nil, usageError(`the arguments must be an object, such as '{"path": "notes.txt"}'`)
	}
	return arguments, nil
}

func (a *app) call(ctx context.Context, server string, request client.Request) (*wire.Message, error) {
	gateway, err := a.connect()
	if err != nil {
		return nil, err
	}
	waiting := a.waitFor("waiting for " + server)
	defer waiting.stop()
	conn, err := a.dialServer(ctx, gateway, server)
	if err != nil {
		return nil, &exitError{code: exitNotSent, cause: err}
	}
	defer conn.Close()

	operation := conn.Start(request)
	defer operation.Close()
	for {
		event, err := operation.Next(ctx)
		switch {
		case err != nil:
		case event.Reply != nil:
			return event.Reply, nil
		case event.Challenge != nil:
			waiting.aside(func() { err = a.answer(ctx, server, operation, event.Challenge) })
		case event.Notification != nil && event.Notification.Method == wire.Progress:
			waiting.report(describeProgress(event.Notification.Body))
		}
		if ctx.Err() != nil {
			operation.Cancel("interrupted at the terminal")
			return nil, context.Canceled
		}
		if lost, ok := errors.AsType[*client.OutcomeError](err); ok {
			return nil, &exitError{code: outcomeCode(lost.Outcome.String()), cause: err}
		}
		if err != nil {
			return nil, err
		}
	}
}

func describeProgress(params wire.Object) string {
	text := params.Text("message")
	if total := params.Get("total"); total != nil {
		return strings.TrimSpace(fmt.Sprintf("%s/%s %s", params.Get("progress"), total, text))
	}
	if text == "" {
		return "working"
	}
	return text
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/internal/daemon"
	"github.com/holdfast-mcp/holdfast/internal/statedir"
	"github.com/holdfast-mcp/holdfast/internal/telemetry"
)

func (a *app) serveCommand() *cobra.Command {
	var (
		options daemon.Options
		logs    logFlags
	)
	command := &cobra.Command{
		Use:   "serve [flags] [-- COMMAND [ARG...]]",
		Short: "Run the gateway over HTTP",
		Long: `serve runs the gateway for the configured servers, or for the one stdio server
whose command follows --. Callers need a Bearer token: with no principals in the
config, serve makes one and prints it.

SIGINT or SIGTERM lets running calls finish first. A second one does not wait.`,
		Example: `  holdfast serve -- npx -y @modelcontextprotocol/server-everything
  holdfast serve --no-auth --config ~/.cursor/mcp.json
  holdfast serve --listen :7411 --tls-cert cert.pem --tls-key key.pem --nats nats://nats:4222`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); (dash == 0) != (len(args) > 0) {
				return usageError("a server's command goes after --, as in: holdfast serve -- npx -y PACKAGE")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if options.Dir, err = statedir.Open(); err != nil {
				return err
			}
			logger, flush := telemetry.NewLogger(a.stderr, logs.handler)
			defer flush()
			options.Command, options.Logger, options.OnReady = args, logger, a.announce
			return runDaemon(cmd.Context(), options)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:7411", "the `ADDRESS` to listen on")
	flags.StringVar(&options.ConfigPath, "config", "", "read this `FILE`, which may be any client's own")
	flags.BoolVar(&options.NoAuth, "no-auth", false, "need no token (on loopback only)")
	flags.StringVar(&options.CertFile, "tls-cert", "", "serve HTTPS with the certificate in this `FILE`")
	flags.StringVar(&options.KeyFile, "tls-key", "", "the `FILE` with that certificate's key")
	flags.StringVar(&options.NATS.URL, "nats", "", "share state with other replicas through the NATS at this `URL`")
	flags.StringVar(&options.NATS.Credentials, "nats-creds", "", "log in to NATS with this credentials `FILE`")
	flags.StringVar(&options.NATS.CAFile, "nats-ca", "", "trust the authorities in this `FILE` for NATS")
	flags.StringVar(&options.NATS.CertFile, "nats-cert", "", "show NATS the certificate in this `FILE`")
	flags.StringVar(&options.NATS.KeyFile, "nats-key", "", "the `FILE` with that certificate's key")
	flags.TextVar(&logs.level, "log-level", slog.LevelInfo, "the least `LEVEL` to log: debug, info, warn or error")
	flags.BoolVar(&logs.json, "log-json", false, "log in JSON")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	command.MarkFlagsRequiredTogether("nats-cert", "nats-key")
	return command
}

type logFlags struct {
	level slog.Level
	json  bool
}

func (f *logFlags) handler(w io.Writer) slog.Handler {
	options := &slog.HandlerOptions{Level: f.level}
	if f.json {
		return slog.NewJSONHandler(w, options)
	}
	return slog.NewTextHandler(w, options)
}

// announce goes to stdout, so that the token stays out of the log.
func (a *app) announce(ready daemon.Ready) {
	fmt.Fprintf(a.stdout, "holdfast is serving %s\n", a.paint(bold, ready.URL))
	if ready.Token != "" {
		fmt.Fprintf(a.stdout, "Clients must send this header, which stays the same after a restart:\n\n    Authorization: Bearer %s\n\n", ready.Token)
	}
}

// daemonCommand is what a shim or a command starts when no daemon runs.
func (a *app) daemonCommand() *cobra.Command {
	return &cobra.Command{
		Use:    daemon.Command,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := statedir.Open()
			if err != nil {
				return err
			}
			log := daemon.OpenLog(dir)
			defer log.Close()
			return runDaemon(cmd.Context(), daemon.Options{Dir: dir, Logger: slog.New(slog.NewTextHandler(log, nil))})
		},
	}
}

func (a *app) orphanCommand() *cobra.Command {
	return &cobra.Command{
		Use:    daemon.OrphanCommand,
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := statedir.Open()
			if err == nil {
				err = daemon.Orphan(cmd.Context(), dir)
			}
			if errors.Is(err, daemon.ErrNotStarted) {
				return &exitError{code: exitFailure}
			}
			return err
		},
	}
}

// runDaemon stops gracefully at the first signal. At the second it returns, and so
// exits: the servers' watchdog ends their processes, as it does after a kill.
func runDaemon(ctx context.Context, options daemon.Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)

	options.Version = version()
	done := make(chan error, 1)
	go func() { done <- daemon.Run(ctx, options) }()
	for {
		select {
		case err := <-done:
			return err
		case <-signals:
			if ctx.Err() != nil {
				options.Logger.Warn("stopping without waiting for calls")
				return nil
			}
			stop()
		}
	}
}

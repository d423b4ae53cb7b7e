package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/api"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// watchReconnects is enough for a watch to last through a good many deploys.
const watchReconnects = 100

func (a *app) watchTasksCommand() *cobra.Command {
	var (
		asJSON bool
		path   string
	)
	command := &cobra.Command{
		Use:   "watch [ID...]",
		Short: "Print each change of your own tasks, until all have ended",
		Long: `watch prints each change of the given tasks, and their answers. It only observes.
With --checkpoint it saves which tasks it watches, and given no ids it goes on
with those. It exits with 0 only if every task succeeded.`,
		Example: `  holdfast tasks watch ID ID --checkpoint watch.json
  holdfast tasks watch --checkpoint watch.json    # after a kill`,
		RunE: func(cmd *cobra.Command, ids []string) error {
			if len(ids) == 0 && path == "" {
				return usageError("give the ids of tasks, or a --checkpoint to resume")
			}
			gateway, err := a.connect()
			if err != nil {
				return err
			}
			config := gateway.MCP("")
			checkpoint, err := checkpointFor(config.URL, ids, path)
			if err != nil {
				return err
			}
			watch, err := client.Resume(cmd.Context(), config, checkpoint, client.WatchOptions{Reconnects: watchReconnects})
			if err != nil {
				return err
			}
			defer watch.Close()
			return a.printWatch(cmd.Context(), watch, asJSON)
		},
	}
	jsonFlag(command, &asJSON)
	command.Flags().StringVar(&path, "checkpoint", "", "save the watch in this `FILE`, or resume the one that is there")
	return command
}

// checkpointFor loads the checkpoint at path, or with ids makes one, and saves it if there is a path.
func checkpointFor(endpoint string, ids []string, path string) (client.Checkpoint, error) {
	if len(ids) == 0 {
		return client.LoadCheckpoint(path)
	}
	resource, err := client.CanonicalURL(endpoint)
	if err != nil {
		return client.Checkpoint{}, err
	}
	checkpoint, err := client.NewCheckpoint(resource, ids)
	if err != nil || path == "" {
		return checkpoint, err
	}
	switch old, err := client.LoadCheckpoint(path); {
	case errors.Is(err, fs.ErrNotExist):
		return checkpoint, checkpoint.Save(path)
	case err != nil || !slices.Equal(old.TaskIDs(), ids):
		return checkpoint, fmt.Errorf("%s holds something else; remove it, or name another file", path)
	default:
		return old, nil
	}
}

func (a *app) printWatch(ctx context.Context, watch *client.Watch, asJSON bool) error {
	worst := 0
	for {
		task, err := watch.Next(ctx)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		answer := api.Reply{Result: task.Result, Error: task.Error}.Message()
		if task.Ended() {
			worst = max(worst, replyCode(answer))
		}
		if asJSON {
			a.printLine(task)
			continue
		}
		fmt.Fprintln(a.stdout, a.clock(time.Now()), oneLine(task.ID), a.paint(taskStyle(task.Status), oneLine(task.Status)), oneLine(task.StatusMessage))
		if answer != nil && answer.Kind == wire.Failure {
			fmt.Fprintln(a.stdout, wire.Printable(answer.Err().Message))
		} else if answer != nil {
			printContent(a.stdout, answer.Body)
		}
	}
	if worst != 0 {
		return &exitError{code: worst}
	}
	return nil
}

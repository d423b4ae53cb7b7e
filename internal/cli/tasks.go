package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/api"
)

func (a *app) tasksCommand() *cobra.Command {
	// Alone, it lists.
	command := a.listTasksCommand()
	command.Use, command.Short = "tasks", "List, show, watch and cancel tasks"
	command.Example = `  holdfast tasks
  holdfast tasks watch ID --checkpoint watch.json`
	command.AddCommand(a.listTasksCommand(), a.showTaskCommand(), a.watchTasksCommand(), a.cancelTasksCommand())
	return a.remoteFlags(command)
}

func (a *app) listTasksCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "list",
		Short: "List the latest tasks",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			gateway, err := a.connect()
			if err != nil {
				return err
			}
			list, err := gateway.Tasks(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return a.printJSON(list)
			}
			a.printTasks(list.Tasks...)
			return nil
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) printTasks(tasks ...gateway.Task) {
	if len(tasks) == 0 {
		fmt.Fprintln(a.stdout, "No tasks.")
		return
	}
	t := a.table("TASK", "STATUS", "AGE", "PRINCIPAL", "SERVER", "TOOL", "MESSAGE")
	for _, task := range tasks {
		t.row(task.ID, task.Status, brief(time.Since(task.Created)), task.Principal, task.Server, task.Tool, excerpt(task.Message, 60))
		t.paint(1, taskStyle(task.Status))
	}
	t.print()
}

func taskStyle(status string) style {
	switch status {
	case client.TaskCompleted:
		return green
	case client.TaskInputRequired:
		return yellow
	case client.TaskFailed:
		return red
	}
	return plain
}

func (a *app) showTaskCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "show ID",
		Short: "Show a task, and its answer if it has one",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			gateway, err := a.connect()
			if err != nil {
				return err
			}
			task, err := gateway.Task(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return a.printJSON(task)
			}
			a.printTasks(task)
			if answer := (api.Reply{Result: task.Result, Error: task.Error}).Message(); answer != nil {
				fmt.Fprintln(a.stdout)
				return a.printReply(answer, false)
			}
			return nil
		},
	}
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) cancelTasksCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID...",
		Short: "Cancel tasks",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			gateway, err := a.connect()
			if err != nil {
				return err
			}
			for _, id := range ids {
				if err := gateway.CancelTask(cmd.Context(), id); err != nil {
					return err
				}
				fmt.Fprintf(a.stdout, "Asked %s to stop.\n", oneLine(id))
			}
			return nil
		},
	}
}

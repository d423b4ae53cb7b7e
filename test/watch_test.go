package test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/test/rig"
)

func TestWatchResumesOnTheTypeScriptServer(t *testing.T) {
	w := rig.New(t)
	address := rig.FreeAddress()
	w.Background(w.Program(w.Node("tasks-server.ts", address)...))
	w.Eventually("the server listens", func() bool { return rig.Listening(address) })
	cfg := client.Config{
		URL:          "http://" + address + "/mcp",
		Capabilities: client.Raw(`{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`),
	}
	conn, err := client.Connect(t.Context(), cfg)
	w.Must(err)
	defer conn.Close()
	call, err := client.NewToolCall("greet", nil)
	w.Must(err)
	var ids []string
	for range 2 {
		reply, err := conn.Do(t.Context(), call, client.Host{})
		w.Must(err)
		task, err := client.ParseTask(reply)
		w.Must(err)
		ids = append(ids, task.ID)
	}

	vanished, err := conn.Watch([]string{"no such task"}, client.WatchOptions{})
	w.Must(err)
	if task, err := vanished.Next(t.Context()); !errors.As(err, new(*client.ServerError)) {
		t.Errorf("an unknown task: got %+v, %v", task, err)
	}

	first, err := conn.Watch(ids, client.WatchOptions{})
	w.Must(err)
	if task, err := first.Next(t.Context()); err != nil || task.ID != ids[0] || task.Status != client.TaskInputRequired {
		t.Fatalf("got %+v, %v", task, err)
	}
	checkpoint, err := first.Checkpoint()
	w.Must(err)
	w.Must(checkpoint.Save(w.Path("watch.json")))
	first.Close()
	conn.Close()

	checkpoint, err = client.LoadCheckpoint(w.Path("watch.json"))
	w.Must(err)
	second, err := client.Resume(t.Context(), cfg, checkpoint, client.WatchOptions{})
	w.Must(err)
	defer second.Close()
	results := map[string]string{}
	w.Must(second.Drive(t.Context(), client.Host{
		OnTask: func(task *client.Task) { results[task.ID] = string(task.Result) },
		Ask: func(context.Context, client.Question) (client.Answer, error) {
			return client.Answer{Result: client.Raw(`{"action":"accept","content":{"name":"reader"}}`)}, nil
		},
	}))
	for _, id := range ids {
		if !strings.Contains(results[id], "reader") {
			t.Errorf("a task ended with %q", results[id])
		}
	}
}

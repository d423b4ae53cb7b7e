package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/holdfast-mcp/holdfast/gateway"
)

// Tasks are the latest tasks, newest first, without their results.
type Tasks struct {
	Tasks []gateway.Task `json:"tasks"`
}

// Tasks lists the tasks that the client may see.
func (c *Client) Tasks(ctx context.Context) (Tasks, error) {
	return c.fetch[Tasks](ctx, http.MethodGet, "/api/tasks", nil)
}

func (h *handler) tasks(r *http.Request) (any, error) {
	tasks, err := h.gateway.Tasks(r.Context(), caller(r))
	return Tasks{tasks}, err
}

// Task returns one task, with its answer if it has one.
func (c *Client) Task(ctx context.Context, id string) (gateway.Task, error) {
	return c.fetch[gateway.Task](ctx, http.MethodGet, "/api/tasks/"+url.PathEscape(id), nil)
}

func (h *handler) task(r *http.Request) (any, error) {
	task, err := h.gateway.Task(r.Context(), caller(r), r.PathValue("id"))
	return task, taskError(err)
}

// CancelTask ends a task, unless it has ended.
func (c *Client) CancelTask(ctx context.Context, id string) error {
	return c.post(ctx, "/api/tasks/"+url.PathEscape(id)+"/cancel")
}

func (h *handler) cancelTask(r *http.Request) (any, error) {
	return done, taskError(h.gateway.CancelTask(r.Context(), caller(r), r.PathValue("id")))
}

func taskError(err error) error {
	if errors.Is(err, gateway.ErrNoTask) {
		return errorf(http.StatusNotFound, "there is no such task; `holdfast tasks` lists those there are")
	}
	return err
}

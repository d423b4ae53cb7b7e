package client

import "github.com/holdfast-mcp/holdfast/internal/wire"

// The statuses of a [Task].
const (
	TaskWorking       = "working"
	TaskInputRequired = "input_required"
	TaskCompleted     = "completed"
	TaskFailed        = "failed"
	TaskCancelled     = "cancelled"
)

// Task is the state of a server's task, in the Tasks extension's own format.
type Task struct {
	ID             string `json:"taskId"`
	Status         string `json:"status"`
	StatusMessage  string `json:"statusMessage,omitzero"`
	CreatedAt      string `json:"createdAt,omitzero"`
	LastUpdatedAt  string `json:"lastUpdatedAt,omitzero"`
	TTLMs          *int64 `json:"ttlMs"` // nil means for ever
	PollIntervalMs int64  `json:"pollIntervalMs,omitzero"`

	Questions map[string]Question `json:"inputRequests,omitzero"` // while input is required
	Result    Raw                 `json:"result,omitzero"`        // once completed
	Error     Raw                 `json:"error,omitzero"`         // once failed
}

// Ended reports whether the task has reached a status that it never leaves.
func (t *Task) Ended() bool {
	return t.Status == TaskCompleted || t.Status == TaskFailed || t.Status == TaskCancelled
}

// isWhole reports whether a task that has ended says how.
func (t *Task) isWhole() bool {
	return (t.Status != TaskCompleted || t.Result.Kind() == '{') && (t.Status != TaskFailed || t.Error.Kind() == '{')
}

// ParseTask reads the task in a result or in a notifications/tasks. Its error is [ErrInvalidTask].
func ParseTask(m *Message) (*Task, error) {
	var t Task
	if wire.Unmarshal(m.Body.Raw(), &t) != nil || t.ID == "" {
		return nil, ErrInvalidTask
	}
	if !t.Ended() && t.Status != TaskWorking && t.Status != TaskInputRequired {
		return nil, ErrInvalidTask
	}
	return &t, nil
}

package main

import (
	"crypto/rand"
	"encoding/json/jsontext"
	"maps"
	"sync"
	"time"
)

// task ends with its outcome once it is due and has no open question. It needs no goroutine: each look works that out.
type task struct {
	id      string
	created time.Time
	due     time.Time
	outcome object // the fields of the finished task

	mu        sync.Mutex // guards the fields below
	questions object
	cancelled bool
}

func completed(result object) object {
	result["resultType"] = "complete"
	return object{"status": "completed", "result": result}
}

func (s *server) addTaskTools() {
	confirm := question("", "Go on?")
	maps.Copy(s.tools, map[string]tool{
		"greet": func(r *request, a arguments) { r.replyText("Hello, " + a.Name + "!") },
		"slow_compute": func(r *request, a arguments) {
			if delay := time.Duration(a.Seconds * float64(time.Second)); r.takesTasks() {
				s.startTask(r, delay, nil, completed(textResult("computed")))
			} else if sleep(r.ctx, delay) {
				r.replyText("computed")
			}
		},
		"failing_job": func(r *request, _ arguments) {
			result := textResult("the job failed")
			result["isError"] = true
			s.startTask(r, time.Second, nil, completed(result))
		},
		"protocol_error_job": func(r *request, _ arguments) {
			s.startTask(r, time.Second, nil, object{"status": "failed", "error": object{"code": codeInternal, "message": "the job crashed"}})
		},
		"confirm_delete": func(r *request, _ arguments) {
			s.startTask(r, 0, object{"confirm": confirm}, completed(textResult("deleted")))
		},
		"multi_input": func(r *request, _ arguments) {
			s.startTask(r, 0, object{"first": confirm, "second": confirm}, completed(textResult("both answered")))
		},
		"test_tool_with_task": func(r *request, _ arguments) {
			if answer, ok := r.Params.InputResponses["user_name"]; ok {
				s.startTask(r, 0, nil, completed(textResult("Hello, "+string(answer))))
			} else {
				r.reply(object{"resultType": "input_required", "inputRequests": object{"user_name": question("", "Your name?")}})
			}
		},
	})
}

func (r *request) takesTasks() bool {
	_, declared := r.Params.Meta.Capabilities.Extensions[tasksExtension]
	return declared
}

// requireTasks answers a request that has not declared the extension, and reports whether it had.
func (r *request) requireTasks() bool {
	if !r.takesTasks() {
		r.failWith(object{
			"code": codeMissingCapability, "message": "this needs the Tasks extension",
			"data": object{"requiredCapabilities": object{"extensions": object{tasksExtension: object{}}}},
		})
	}
	return r.takesTasks()
}

func (s *server) startTask(r *request, delay time.Duration, questions, outcome object) {
	if !r.requireTasks() {
		return
	}
	t := &task{id: rand.Text(), created: time.Now(), due: time.Now().Add(delay), outcome: outcome, questions: questions}
	s.tasks.Store(t.id, t)
	r.reply(t.describe(object{"resultType": "task", "status": "working"}))
}

func (s *server) handleTask(r *request) {
	if r.Method != "tasks/get" && r.Method != "tasks/update" && r.Method != "tasks/cancel" {
		r.fail(codeMethodNotFound, "method not found")
		return
	}
	if !r.requireTasks() {
		return
	}
	value, ok := s.tasks.Load(r.Params.TaskID)
	if !ok {
		r.fail(codeInvalidParams, "unknown task")
		return
	}
	r.reply(value.(*task).apply(r.Method, r.Params.InputResponses))
}

func (t *task) apply(method string, answers map[string]jsontext.Value) (result object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch method {
	case "tasks/get":
		return t.describe(t.state())
	case "tasks/cancel":
		t.cancelled = t.cancelled || len(t.questions) > 0 || time.Now().Before(t.due)
	default:
		for key := range answers {
			delete(t.questions, key)
		}
	}
	return object{}
}

// state needs mu.
func (t *task) state() object {
	switch {
	case t.cancelled:
		return object{"status": "cancelled"}
	case len(t.questions) > 0:
		return object{"status": "input_required", "inputRequests": maps.Clone(t.questions)}
	case time.Now().Before(t.due):
		return object{"status": "working"}
	}
	return t.outcome
}

func (t *task) describe(state object) object {
	all := object{"taskId": t.id, "createdAt": t.created.UTC(), "lastUpdatedAt": time.Now().UTC(), "ttlMs": 600_000, "pollIntervalMs": 50}
	maps.Copy(all, state)
	return all
}

package client

import (
	"maps"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	defaultPoll  = time.Second
	shortestPoll = 10 * time.Millisecond
	longestPoll  = time.Hour

	pollTries      = 3
	cancelTaskWait = 10 * time.Second
)

// follower is the state of an operation whose request has become a task. It and
// the methods in this file need Operation.mu.
type follower struct {
	id       string
	last     *Task           // as the host saw it
	seen     map[string]bool // the questions in last that were put to the host
	unsent   Answers
	updating Answers // in flight
	losses   int     // polls in a row that got no answer
	timer    *time.Timer
}

func (f *follower) params() Object { return member("taskId", wire.Quote(f.id)) }

// wakeUp ends the rest between two polls.
func (f *follower) wakeUp() {
	if f.timer != nil {
		f.timer.Stop()
	}
}

func (op *Operation) follow(id string) {
	op.commit()
	op.task = &follower{id: id, seen: map[string]bool{}}
}

func (op *Operation) resume(id string) {
	op.follow(id)
	if op.conn.offersTasks {
		op.continueTask()
	} else {
		op.abort(ErrNoTasks)
	}
}

func (op *Operation) onTaskCreated(m *Message) {
	task, err := ParseTask(m)
	if err != nil {
		op.abort(err)
		return
	}
	op.follow(task.ID)
	switch {
	case !op.report(task):
	case task.Status == TaskWorking:
		op.rest()
	default:
		op.continueTask() // only tasks/get has the result or the questions
	}
}

// report tells the host of a task that has changed, and returns whether the operation goes on.
func (op *Operation) report(task *Task) bool {
	last := op.task.last
	op.task.last = task
	if last != nil && last.Status == task.Status && last.StatusMessage == task.StatusMessage {
		return true
	}
	if !task.Ended() && !op.spend(usage{records: 1}) {
		return false
	}
	op.emit(Event{Task: task})
	return true
}

// rest waits for the time of the next poll, unless there are answers to send.
func (op *Operation) rest() {
	f := op.task
	if f.unsent != nil {
		op.continueTask()
		return
	}
	f.timer = time.AfterFunc(f.last.pollInterval(), func() { op.mail.put(letter{due: true}) })
}

// pollInterval is what the task asks for, within reason. t may be nil.
func (t *Task) pollInterval() time.Duration {
	if t == nil || t.PollIntervalMs <= 0 {
		return defaultPoll
	}
	return max(time.Duration(min(t.PollIntervalMs, longestPoll.Milliseconds()))*time.Millisecond, shortestPoll)
}

// continueTask sends the answers that wait, or else polls.
func (op *Operation) continueTask() {
	f := op.task
	if op.current != nil {
		return
	}
	f.wakeUp()
	if f.unsent == nil {
		op.send(forPoll, "tasks/get", f.params())
		return
	}
	f.updating, f.unsent = f.unsent, nil
	op.send(forUpdate, "tasks/update", f.params().With("inputResponses", f.updating.results()))
}

func (op *Operation) updateTask(answers Answers) {
	if len(answers) > 0 {
		op.task.queue(answers)
		op.continueTask()
	}
}

func (f *follower) queue(answers Answers) {
	if f.unsent == nil {
		f.unsent = answers
	} else {
		maps.Copy(f.unsent, answers)
	}
}

func (op *Operation) onUpdate(m *Message) {
	if m.Kind == wire.Failure {
		// The task may have moved on. If it has not, its questions are asked again.
		for key := range op.task.updating {
			delete(op.task.seen, key)
		}
		op.rest()
		return
	}
	op.continueTask()
}

// retryPoll reports whether a poll that got no answer will be tried again.
func (op *Operation) retryPoll() bool {
	if op.task.losses++; op.task.losses >= pollTries || op.conn.Err() != nil {
		return false
	}
	op.rest()
	return true
}

func (op *Operation) onPoll(m *Message) {
	op.task.losses = 0
	if m.Kind == wire.Failure {
		op.fail(true, m.Err()) // it answers the poll, and says nothing of what the call did
		return
	}
	task, err := ParseTask(m)
	switch {
	case err != nil || task.ID != op.task.id || !task.isWhole():
		op.abort(ErrInvalidTask)
	case !op.report(task):
	case task.Status == TaskCancelled:
		op.abort(ErrTaskCancelled)
	case task.Status == TaskCompleted:
		reply := wire.Reply(m.ID, wire.Result, task.Result)
		reply.Body = reply.Body.WithDefault("resultType", wire.Quote("complete"))
		op.finish(reply)
	case task.Status == TaskFailed:
		op.finish(wire.Reply(m.ID, wire.Failure, task.Error))
	case op.askForTask(task.Questions):
		op.rest()
	}
}

// askForTask brings the host's questions in line with the task's, and returns whether the operation goes on.
func (op *Operation) askForTask(outstanding map[string]Question) bool {
	f := op.task
	for key := range f.seen {
		if _, still := outstanding[key]; !still {
			delete(f.seen, key)
			if _, open := op.challenge.open[key]; open {
				op.retract(key, nil)
			}
		}
	}
	fresh := map[string]Question{}
	for key, question := range outstanding {
		if !f.seen[key] {
			f.seen[key], fresh[key] = true, question
		}
	}
	if own := op.answerRoots(fresh); own != nil {
		f.queue(own)
	}
	if len(fresh) == 0 {
		return true
	}
	if !op.spend(usage{rounds: 1}) || !op.admit(fresh) {
		return false
	}
	op.emit(Event{Challenge: &Challenge{Questions: fresh}})
	return true
}

// cancelTask sends tasks/cancel in an operation of its own, whose answer nobody reads.
func (op *Operation) cancelTask() {
	cancel := op.conn.newOperation(op.era, &Request{Capabilities: op.request.Capabilities, Limits: Relay})
	cancel.pass = op.pass
	cancel.send(forUpdate, "tasks/cancel", op.task.params())
	time.AfterFunc(cancelTaskWait, cancel.Close)
}

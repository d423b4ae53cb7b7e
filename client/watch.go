package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

var (
	// ErrWatchLost ends a [Watch] whose connection broke once more than its
	// Reconnects allow. The tasks themselves are unharmed.
	ErrWatchLost = errors.New("the watch lost its connection")
	// ErrNotAcknowledged ends a [Watch] under RequirePush.
	ErrNotAcknowledged = errors.New("the server does not push the changes of every watched task")
)

// watchLimits count nothing: a watch lasts as long as its tasks, and keeps only their latest state.
var watchLimits = &Limits{Rounds: Unlimited, Answers: Unlimited, Records: Unlimited}

// WatchOptions tunes a [Watch]. The zero value is a plain one, which ends when
// its connection first breaks.
type WatchOptions struct {
	// Reconnects is how often the watch may try to reconnect in its whole life.
	// Success does not restore the count.
	Reconnects int
	// RequirePush fails the watch unless the server agrees to push the changes
	// of every task. Without it the others are polled, so a passing status may
	// go unseen, though never an open question or the end.
	RequirePush bool
}

// A Watch reports the changes of some tasks until all have ended. It subscribes
// first and reads each task once that is acknowledged, so no change falls in
// between. It only observes: it never calls a tool, answers, cancels or
// recreates a task.
//
// One goroutine at a time may call Next or Drive. Close and Checkpoint may be
// called at any time.
type Watch struct {
	conn     *Conn
	ownsConn bool
	ids      []string // the original selection
	options  WatchOptions
	open     context.Context // ends on Close
	close    context.CancelFunc

	// These belong to the goroutine that is in Next or Drive.
	tasks       []*watchedTask // those that have not ended, in order
	feed        *taskFeed      // nil until subscribed, and after a loss
	asking      string         // the id of a task whose questions Drive is answering
	reconnects  int
	pace        backoff
	reconnectAt time.Time
	err         error
}

// Watch returns a watch of the tasks with these ids. It sends nothing until its
// Next is called. A watch that is not read to its end must be closed.
func (c *Conn) Watch(taskIDs []string, options WatchOptions) (*Watch, error) {
	if err := checkTaskIDs(taskIDs); err != nil {
		return nil, err
	}
	if !c.offersTasks {
		return nil, ErrNoTasks
	}
	w := &Watch{conn: c, ids: slices.Clone(taskIDs), options: options}
	w.open, w.close = context.WithCancel(context.Background())
	for _, id := range taskIDs {
		w.tasks = append(w.tasks, &watchedTask{id: id})
	}
	return w, nil
}

// Resume connects to a checkpoint's server and watches its tasks anew, so one
// that had ended is reported again. If cfg is for another URL, the error is
// [ErrCheckpointMismatch], and neither the network nor cfg's Credentials were
// used. The connection is the watch's own, and closing the watch closes it.
func Resume(ctx context.Context, cfg Config, checkpoint Checkpoint, options WatchOptions) (*Watch, error) {
	if resource, err := CanonicalURL(cfg.URL); err != nil || resource != checkpoint.Resource() {
		return nil, ErrCheckpointMismatch
	}
	conn, err := Connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	w, err := conn.Watch(checkpoint.TaskIDs(), options)
	if err != nil {
		conn.Close()
		return nil, err
	}
	w.ownsConn = true
	return w, nil
}

// Checkpoint names all the tasks that the watch began with, whatever has become
// of them or of it. It fails for a server that has no URL.
func (w *Watch) Checkpoint() (Checkpoint, error) {
	resource, err := CanonicalURL(w.conn.cfg.URL)
	if err != nil {
		return Checkpoint{}, err
	}
	return NewCheckpoint(resource, w.ids)
}

// Close ends the watch and leaves its tasks running.
func (w *Watch) Close() {
	w.close()
	if w.ownsConn {
		w.conn.Close()
	}
}

// Next returns the next state of a task: first each task's present one, in
// order, then each change. Once all have ended it returns [io.EOF]. A task that
// has vanished or is forbidden ends the watch with the server's [*ServerError].
//
// If ctx ends first, Next returns ctx's error and the watch is unharmed.
func (w *Watch) Next(ctx context.Context) (*Task, error) {
	var task *Task
	err := w.persist(ctx, func(ctx context.Context) (err error) {
		for task == nil && err == nil {
			task, err = w.step(ctx)
		}
		return err
	})
	return task, err
}

// persist runs work until it succeeds, ctx ends, or the watch does. This is the
// one place where the budget of reconnects is spent.
func (w *Watch) persist(caller context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(caller)
	defer cancel()
	defer context.AfterFunc(w.open, cancel)()
	for w.err == nil {
		err := ErrClosed
		if w.open.Err() == nil && wait.Sleep(ctx, time.Until(w.reconnectAt)) {
			err = work(ctx)
		}
		switch {
		case err == nil:
			return nil
		case w.open.Err() != nil:
			w.err = ErrClosed
		case caller.Err() != nil:
			return caller.Err()
		case !w.mayPass(err):
			w.err = err
		case w.reconnects >= w.options.Reconnects:
			w.err = fmt.Errorf("%w after %d reconnects: %w", ErrWatchLost, w.reconnects, causeOf(err))
		default:
			w.reconnects++
			w.reconnectAt = time.Now().Add(w.pace.after(w.feed.openedAt()))
		}
		w.unsubscribe()
	}
	if len(w.tasks) > 0 && errors.Is(w.err, io.EOF) && !isHostError(w.err) {
		// A connection's end must not pass for that of the tasks.
		w.err = fmt.Errorf("%w after %d reconnects: the server hung up", ErrWatchLost, w.reconnects)
	}
	return w.err
}

// mayPass reports whether a new try could end otherwise than with err.
func (w *Watch) mayPass(err error) bool {
	if w.conn.Err() != nil || isHostError(err) {
		return false
	}
	if refusal, ok := errors.AsType[*ServerError](err); ok {
		// A gateway's way of saying that it is stopping, or has lost its store.
		return refusal.Code == wire.CodeNotSent || refusal.Code == wire.CodeUnknown || refusal.Code == wire.CodeRefused
	}
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Code >= http.StatusInternalServerError || status.Code == http.StatusTooManyRequests
	}
	_, lost := errors.AsType[*OutcomeError](err)
	lasting := []error{ErrNeedsLogin, ErrTokenRevoked, ErrInvalidTask, ErrInvalidChallenge, ErrUndeclaredInput}
	return (lost || errors.Is(err, errFeedEnded)) && !slices.ContainsFunc(lasting, func(target error) bool { return errors.Is(err, target) })
}

// causeOf drops the outcome from an error, since it means nothing for a read.
func causeOf(err error) error {
	if lost, ok := errors.AsType[*OutcomeError](err); ok && lost.Cause != nil {
		return lost.Cause
	}
	return err
}

// step does the next thing that is due, and returns a task if that brought news.
func (w *Watch) step(ctx context.Context) (*Task, error) {
	if len(w.tasks) == 0 {
		return nil, io.EOF
	}
	if w.feed == nil || !w.feed.acknowledged {
		return nil, w.subscribe(ctx)
	}
	next := slices.MinFunc(w.tasks, compareReads)
	if next.fresh {
		if pushed, err := w.feed.next(ctx, next.pollAt); pushed != nil || err != nil {
			return w.note(pushed), err
		}
	}
	task, err := next.read(ctx, w.conn)
	return w.note(task), err
}

// note returns the task if it is a watched one and its state is news, else nil.
func (w *Watch) note(task *Task) *Task {
	if task == nil {
		return nil
	}
	i := slices.IndexFunc(w.tasks, func(t *watchedTask) bool { return t.id == task.ID })
	if i < 0 || !w.tasks[i].advance(task) {
		return nil
	}
	if task.Ended() {
		if w.tasks = slices.Delete(w.tasks, i, i+1); len(w.tasks) == 0 {
			w.unsubscribe()
		}
	}
	return task
}

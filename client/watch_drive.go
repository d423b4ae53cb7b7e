package client

import (
	"context"
	"errors"
	"io"
)

// Drive reads the watch to its end. It gives each state to host.OnTask, and puts
// a task's questions to host.Ask, as [Drive] does for a call. Tasks take turns:
// while one waits for its answers, the changes of the others wait too.
//
// A callback's error or an invalid answer ends the watch, and cancels no task.
// If ctx ends, Drive returns ctx's error, and may be called again.
func (w *Watch) Drive(ctx context.Context, host Host) error {
	for {
		if w.asking != "" {
			if err := w.persist(ctx, func(ctx context.Context) error { return w.answer(ctx, host) }); err != nil {
				return err
			}
			w.asking = ""
		}
		task, err := w.Next(ctx)
		if errors.Is(err, io.EOF) && !isHostError(err) {
			return nil
		}
		if err != nil {
			return err
		}
		if task.Status == TaskInputRequired {
			w.asking = task.ID
		}
		if host.OnTask != nil {
			host.OnTask(task)
		}
	}
}

// answer follows a task for as long as it needs input. It starts from the task's
// present state, so after a loss only what is still unanswered is asked again.
func (w *Watch) answer(ctx context.Context, host Host) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	movedOn := false
	host.OnTask = func(task *Task) {
		if task.Status != TaskInputRequired {
			movedOn = true
			stop()
		}
	}
	call := &bystander{Operation: w.conn.Start(Request{ResumeTask: w.asking, Limits: watchLimits})}
	_, err := Drive(ctx, call, host)
	switch {
	case movedOn:
		return nil
	case call.left:
		return hostError{causeOf(err)}
	}
	return err
}

// A hostError is the host's doing. Whatever it wraps, it says nothing about the watch's connection.
type hostError struct{ error }

func (e hostError) Unwrap() error { return e.error }

func isHostError(err error) bool {
	_, is := errors.AsType[hostError](err)
	return is
}

// A bystander follows a task that is not its own to cancel.
type bystander struct {
	*Operation
	left bool
}

func (b *bystander) Cancel(string) {
	b.left = true
	b.Close()
}

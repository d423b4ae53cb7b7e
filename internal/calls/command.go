package calls

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	commandTopic = "calls.command"
	// askTimeout is how long an owner may stay silent before its lease is looked at again.
	askTimeout = 2 * time.Second
	// commandTimeout outlasts a frozen owner's lease.
	commandTimeout = 15 * time.Second
)

var errCancelled = errors.New("it was cancelled")

type action string

const (
	actionAnswer     action = "answer"
	actionCancel     action = "cancel"
	actionDecide     action = "decide"
	actionMakeTask   action = "makeTask"
	actionAwaitRound action = "awaitRound"
	actionAttend     action = "attend" // someone follows the call from another replica
)

// command is a change that only a call's owner can make. Each can safely arrive twice.
type command struct {
	Call     string         `json:"call"`
	Action   action         `json:"action"`
	Answers  client.Answers `json:"answers,omitzero"`
	Reason   string         `json:"reason,omitzero"`
	Decision decision       `json:"decision,omitzero"`
}

// An owner's replies to a command.
const (
	replyDone    = "done"
	replyRefused = "refused"
	replyFull    = "full"
	replyRetry   = "retry"
)

// send has the call's owner carry out cmd, whoever that is by now.
func (c *Call) send(ctx context.Context, cmd command) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd.Call = c.id
	for {
		at, err := c.locate(ctx)
		switch {
		case err != nil:
			return err
		case at.local != nil:
			err = at.local.obey(ctx, cmd)
		case at.stored.Ended():
			return cmd.afterEnd(at.stored)
		case at.stored.Owner == "":
			return ErrStopping
		default:
			err = c.book.askOwner(ctx, at.stored.Owner, cmd)
		}
		if !errors.Is(err, errDeposed) {
			return err
		}
		if pause(ctx, retryPause) != nil {
			return fmt.Errorf("the replica that runs the call does not answer: %w", store.ErrUnavailable)
		}
	}
}

// afterEnd is the result of cmd for a call that has ended with s.
func (cmd *command) afterEnd(s summary) error {
	switch {
	case cmd.Action == actionDecide && s.Decision != cmd.Decision.ID:
		return ErrNoTicket
	case cmd.Action == actionMakeTask && !s.IsTask:
		return errors.New("the call has ended")
	}
	return nil
}

// askOwner sends cmd to another replica. If that does not settle it, the error is errDeposed.
func (b *Book) askOwner(ctx context.Context, replica string, cmd command) error {
	data, err := json.Marshal(cmd, verbatim)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, _ := b.store.Ask(ctx, replica, commandTopic, data)
	switch string(reply) {
	case replyDone:
		return nil
	case replyRefused:
		return ErrNoTicket
	case replyFull:
		return store.ErrFull
	}
	return errDeposed
}

// handleCommand serves another replica.
func (b *Book) handleCommand(data []byte) []byte {
	ctx, cancel := context.WithTimeout(b.ctx, storeTimeout)
	defer cancel()
	var cmd command
	if wire.Unmarshal(data, &cmd) != nil {
		return []byte(replyRetry)
	}
	o := b.owner(cmd.Call)
	if o == nil {
		return []byte(replyRetry)
	}
	switch err := o.obey(ctx, cmd); {
	case err == nil:
		return []byte(replyDone)
	case errors.Is(err, ErrNoTicket):
		return []byte(replyRefused)
	case errors.Is(err, store.ErrFull):
		return []byte(replyFull)
	}
	return []byte(replyRetry)
}

// obey carries out cmd, and returns once its effect is stored.
func (o *owner) obey(ctx context.Context, cmd command) error {
	switch cmd.Action {
	case actionAnswer:
		o.answer(cmd.Answers, false)
	case actionCancel:
		o.abort(Cancelled, errCancelled, cmd.Reason)
	case actionDecide:
		if err := o.decide(ctx, cmd.Decision); err != nil {
			return err
		}
	case actionMakeTask:
		o.makeTask()
	case actionAwaitRound:
		o.bePatient(roundLimit)
		return nil
	case actionAttend:
		o.bePatient(unattendedLimit)
		return nil
	}
	err := o.flush(ctx)
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.saving.position == 0 && cmd.Action != actionMakeTask:
		return nil // no other replica can come to another view of it
	case o.saving.position == 0 && o.saving.err != nil:
		return o.saving.err
	case o.saving.stepDown:
		return ErrStopping
	case o.deposed:
		return errDeposed
	}
	return err
}

package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
)

const (
	// storeTimeout bounds one exchange with the store.
	storeTimeout = 10 * time.Second
	// retryPause is the wait before the store, or an owner, is tried again.
	retryPause = 250 * time.Millisecond
	// refusalsOfEnding is how often the store may refuse an ending before a short one is tried.
	refusalsOfEnding = 20
)

// saving is how far an owner has got with the store.
type saving struct {
	wanted   bool // the call is to be stored
	running  bool // a goroutine is in save
	claiming bool // the call was taken over, and no write has confirmed that yet
	stepDown bool // the next write leaves the call to whoever asks for it

	position uint64  // the log's last record, as far as this owner knows
	stored   summary // in that record

	err      error // of the latest write
	failures int   // in a row

	sequels []sequel // oldest first
}

// sequel is something that must not happen until a version is stored.
type sequel struct {
	version uint64
	run     func()
}

// whenSaved runs f, with no lock held, once the change being made is stored. It
// never runs if a rival's write wins. It needs mu.
func (o *owner) whenSaved(f func()) {
	o.saving.sequels = append(o.saving.sequels, sequel{o.now.Version + 1, f})
}

// runSequels runs those that were waiting for version.
func (o *owner) runSequels(version uint64) {
	var due []sequel
	o.mu.Lock()
	for len(o.saving.sequels) > 0 && o.saving.sequels[0].version <= version {
		due, o.saving.sequels = append(due, o.saving.sequels[0]), o.saving.sequels[1:]
	}
	o.mu.Unlock()
	for _, s := range due {
		s.run()
	}
}

// save writes until the store has everything. Whatever is added during one
// write goes into the next, which is how a burst of progress is batched.
func (o *owner) save() {
	for {
		r, position, ok := o.unsaved()
		if !ok {
			return
		}
		position, saved, err := o.write(r, position)
		switch {
		case errors.Is(err, errDeposed):
			o.book.logger.Warn("another replica took a call over", "server", o.spec.Server, "tool", o.spec.Tool)
			o.depose()
			return
		case err == nil:
			o.runSequels(saved.Version)
			o.wrote(position, saved)
		case !o.writeFailed(err) || pause(o.book.ctx, retryPause) != nil:
			o.giveUp()
			return
		}
	}
}

// unsaved returns the next record to write, and the position to write it after.
// If there is none, saving stops.
func (o *owner) unsaved() (r *record, position uint64, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.deposed || o.saving.stored.Version == o.now.Version {
		o.saving.running = false
		return nil, 0, false
	}
	from := o.saving.stored.Seq
	if o.now.Ended() {
		from = min(from, o.now.Seq-1) // the last record always has the reply
	}
	r = &record{Summary: o.now, Entries: o.entries.since(from)}
	if r.Summary.Owner = o.book.store.Replica(); o.saving.stepDown {
		r.Summary.Owner = ""
	}
	if r.Summary.Stated = o.saving.stored.Stated; o.specDue() {
		r.Spec, r.Summary.Stated = &o.spec, time.Now()
	}
	if o.now.Ended() && o.saving.failures >= refusalsOfEnding && !passing(o.saving.err) {
		// Followers elsewhere need some ending, even if the true one does not fit.
		r.Summary.Status, r.Summary.Outcome = client.TaskCompleted, client.Unknown
		r.Summary.Reply = Substitute(o.spec.Method, fmt.Errorf("its answer could not be stored: %w", o.saving.err))
		r.Entries = []Entry{{Seq: o.now.Seq, Kind: Replied, Message: r.Summary.Reply}}
	}
	return r, o.saving.position, true
}

// specDue reports whether the next record is to have the spec, and the indexes
// are to be written. Records and rows expire one by one, so a long call has to
// repeat them. It needs mu.
func (o *owner) specDue() bool {
	stored := &o.saving.stored
	return stored.IsTask != o.now.IsTask || time.Since(stored.Stated) > o.book.store.Retention()/4
}

// write appends r, and returns the log's new end with the summary that is there.
func (o *owner) write(r *record, after uint64) (uint64, summary, error) {
	ctx, cancel := context.WithTimeout(o.book.ctx, storeTimeout)
	defer cancel()
	data, err := r.encode()
	if err != nil {
		return 0, summary{}, err
	}
	// A call that has been acknowledged goes on being stored, even if its rows cannot be.
	if err := o.index(ctx, r); err != nil && after == 0 {
		return 0, summary{}, err
	}
	position, err := o.log.Append(ctx, after, data)
	if !errors.Is(err, store.ErrConflict) {
		return position, r.Summary, err
	}
	last, position, err := o.book.last(ctx, o.id)
	switch {
	case errors.Is(err, ErrNotFound): // it expired while this replica slept, and starts again
		return 0, summary{}, nil
	case err != nil:
		return 0, summary{}, err
	case last.Tenure != r.Summary.Tenure:
		return 0, summary{}, errDeposed
	}
	return position, last, nil // an earlier write landed after all
}

// index writes the rows that lead to the call, along with each record that has its spec.
func (o *owner) index(ctx context.Context, r *record) error {
	if r.Spec == nil {
		return nil
	}
	err := o.book.indexRequest(ctx, o)
	if err == nil && r.Summary.IsTask {
		err = o.book.indexTask(ctx, o)
	}
	return err
}

// wrote notes that the log ends at position with s.
func (o *owner) wrote(position uint64, s summary) {
	o.mu.Lock()
	o.saving.position, o.saving.stored = position, s
	o.saving.claiming, o.saving.err, o.saving.failures = false, nil, 0
	steppedDown := o.saving.stepDown && s.Version == o.now.Version
	o.show(s)
	o.mu.Unlock()

	if s.Ended() {
		o.retire()
	} else if steppedDown {
		o.depose()
	}
}

// writeFailed lets local followers go on without the store, and reports whether to try again.
func (o *owner) writeFailed(err error) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.book.complaints.Do(func() { o.book.logger.Warn("calls cannot be stored", "error", err) })
	o.saving.err = err
	o.saving.failures++
	o.showUnsaved()
	return o.saving.position > 0 || !o.now.Ended() // else nobody has an id to ask with
}

// showUnsaved shows the latest changes although the store lacks them, unless a
// replica that took the call over could contradict them. It needs mu.
func (o *owner) showUnsaved() {
	known := o.saving.position > 0
	mayYetRun := o.now.Outcome == client.NotSent && (o.spec.Idempotent || o.spec.NeedsApproval)
	if known && (o.saving.claiming || o.shown.IsTask || mayYetRun) {
		o.wake()
		return
	}
	s := o.now
	s.IsTask = o.shown.IsTask
	o.show(s)
}

// giveUp stops trying to store the call.
func (o *owner) giveUp() {
	if s := o.summary(); s.Ended() {
		o.retire()
	}
	o.depose()
}

// persist makes the call a stored one, and waits as flush does.
func (o *owner) persist(ctx context.Context) error {
	o.mu.Lock()
	if !o.saving.wanted && !o.deposed {
		o.saving.wanted = true
		o.publish()
	}
	o.mu.Unlock()
	return o.flush(ctx)
}

// flush waits until the changes so far are stored, or a write has failed.
func (o *owner) flush(ctx context.Context) error {
	version := o.summary().Version
	var failure error
	err := o.await(ctx, func() bool {
		if !o.saving.wanted || o.saving.stored.Version >= version {
			return true
		}
		failure = o.saving.err
		return failure != nil
	})
	return cmp.Or(err, failure)
}

// verify deposes the owner if a rival has written to the log. A replica that
// was frozen would otherwise learn of that only at its next write.
func (o *owner) verify(ctx context.Context) error {
	o.mu.Lock()
	position, tenure := o.saving.position, o.now.Tenure
	o.mu.Unlock()
	if position == 0 || !o.book.store.Clustered() {
		return nil
	}
	last, end, err := o.book.last(ctx, o.id)
	if err != nil || end <= position || last.Tenure == tenure {
		return err
	}
	o.depose()
	return errDeposed
}

// renew signs the log again after this replica has lost its lease and got a new
// name. That either keeps the call, or finds that it was taken over meanwhile.
// It also keeps the log of a quiet call from expiring.
func (o *owner) renew(replica string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.active() && o.saving.position > 0 && !o.saving.running && (o.saving.stored.Owner != replica || o.specDue()) {
		o.publish()
	}
}

// passing reports whether an error of the store's may clear by itself.
func passing(err error) bool {
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrFenced) || errors.Is(err, context.DeadlineExceeded)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

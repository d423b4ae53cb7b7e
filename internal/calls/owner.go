package calls

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// errDeposed says that a call has passed out of this owner's hands.
var errDeposed = errors.New("the call has moved to another replica")

// owner is a call on the replica that runs it. A change is first made to now,
// then saved to the store, and then shown to followers.
type owner struct {
	book *Book
	id   string
	spec Spec
	log  *store.Log

	// deciding is held while a ticket is used up, which takes a write. Take it before mu.
	deciding sync.Mutex

	mu        sync.Mutex    // guards all that follows; never held across the store, a runner or a hook
	changed   chan struct{} // closed at the next change; nil while nobody waits
	now       summary
	shown     summary
	entries   window
	unshown   int // bytes of entries that wait to be shown
	reports   reports
	questions questions
	saving    saving

	runner   Runner             // nil unless an attempt is running
	stopPump context.CancelFunc // set with runner

	accepted bool // a client depends on the call, so its ending is reported
	deposed  bool
	retired  bool // it has left the book
}

// newOwner returns the owner of a new call, whose log is in memory only.
func (b *Book) newOwner(spec Spec) *owner {
	id := rand.Text()
	o := &owner{book: b, id: id, spec: spec, log: b.log(id)}
	o.now = summary{Principal: spec.Principal, Tenure: rand.Text()}
	o.now.Status, o.now.Created = client.TaskWorking, time.Now()
	o.add(Entry{Kind: Opened})
	return o
}

// call returns a handle on the call.
func (o *owner) call() *Call { return &Call{book: o.book, id: o.id, spec: o.spec, local: o} }

// change runs edit with the lock held and publishes what it did, unless the
// call has ended or moved.
func (o *owner) change(edit func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.active() {
		edit()
		o.publish()
	}
}

// active reports whether the call can still change here. It needs mu.
func (o *owner) active() bool { return !o.now.Ended() && !o.deposed && !o.saving.stepDown }

// summary returns the call's standing, with the changes that are not saved yet.
func (o *owner) summary() summary {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.now
}

// add appends an entry. It needs mu.
func (o *owner) add(e Entry) {
	o.now.Seq++
	o.now.Updated = time.Now()
	e.Seq = o.now.Seq
	o.entries.add(e)
	o.unshown += e.size()
}

// publish starts the latest changes on their way to followers. It needs mu.
func (o *owner) publish() {
	o.now.Version++
	if !o.saving.wanted {
		o.show(o.now)
		if o.now.Ended() {
			o.book.spawn(o.retire)
		}
		return
	}
	if !o.saving.running {
		o.saving.running = true
		o.book.spawn(o.save)
	} else if o.saving.err != nil {
		o.showUnsaved()
	}
}

// show lets followers see the call as it was at s. It needs mu.
func (o *owner) show(s summary) {
	if s.Version > o.shown.Version {
		for e, ok := o.entries.next(o.shown.Seq); ok && e.Seq <= s.Seq; e, ok = o.entries.next(e.Seq) {
			o.unshown -= e.size()
		}
		o.entries.trim(o.book.options.StreamBytes(), min(o.shown.Seq+1, s.Seq))
		o.shown = s
	}
	o.wake()
}

// wake ends every wait, so that each looks again. It needs mu.
func (o *owner) wake() {
	if o.changed != nil {
		close(o.changed)
		o.changed = nil
	}
}

// await waits until done, which runs with mu held, reports true.
func (o *owner) await(ctx context.Context, done func() bool) error {
	for {
		o.mu.Lock()
		if done() {
			o.mu.Unlock()
			return nil
		}
		if o.deposed {
			o.mu.Unlock()
			return errDeposed
		}
		if o.changed == nil {
			o.changed = make(chan struct{})
		}
		changed := o.changed
		o.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// end adds the last entry. It needs mu.
func (o *owner) end(kind Kind, reply *wire.Message) {
	switch {
	case kind == Cancelled:
		o.now.Status = client.TaskCancelled
	case reply.Kind == wire.Failure:
		o.now.Status = client.TaskFailed
	default:
		o.now.Status = client.TaskCompleted
	}
	o.dropTicket()
	o.now.Reply, o.now.Questions = reply, nil
	o.add(Entry{Kind: kind, Message: reply})
}

// fail ends the call with holdfast's own answer. It needs mu.
func (o *owner) fail(kind Kind, err error) {
	o.now.Outcome, _ = outcomeOf(err)
	o.end(kind, Substitute(o.spec.Method, err))
}

// cutShort is the truth about a call that holdfast stops for cause. It needs mu.
func (o *owner) cutShort(cause error) error {
	if o.now.Attempts == 0 {
		return notSent(cause)
	}
	return unknown(cause)
}

// abort ends the call for cause, and tells its server to stop.
func (o *owner) abort(kind Kind, cause error, reason string) {
	var runner Runner
	o.change(func() {
		runner = o.detach()
		o.fail(kind, o.cutShort(cause))
	})
	if runner != nil {
		runner.Cancel(reason)
	}
}

// depose gives the call up. Its followers go on from the store.
func (o *owner) depose() {
	o.mu.Lock()
	runner, serverTask := o.detach(), o.now.ServerTask
	o.deposed = true
	o.book.forget(o)
	o.wake()
	o.mu.Unlock()
	release(runner, serverTask)
}

// retire takes a call that has ended out of the book, and reports its ending.
func (o *owner) retire() {
	o.mu.Lock()
	report, s := o.accepted && !o.retired, o.now
	o.retired = true
	o.mu.Unlock()
	if report && o.book.options.OnEnd != nil {
		o.book.options.OnEnd(o.spec, Ending{
			ID: o.id, Outcome: s.Outcome, Cancelled: s.Status == client.TaskCancelled,
			Reply: s.Reply, Duration: s.Updated.Sub(s.Created), Attempts: s.Attempts,
		})
	}
	o.book.forget(o)
}

package calls

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/store"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// ticketRow leads from a ticket to its call. The call's log says whether the
// ticket is good; the row, being synced, proves after a power cut that it was not used.
type ticketRow struct {
	Format    int    `json:"format"`
	Call      string `json:"call"`
	Principal string `json:"principal"`
	Session   string `json:"session,omitzero"`
	Used      bool   `json:"used,omitzero"`
}

func (t ticketRow) version() int { return t.Format }

// decision is a verdict on its way to a call's owner.
type decision struct {
	ID      string  `json:"id"` // tells a command that arrives twice from a second verdict
	Ticket  string  `json:"ticket"`
	Verdict Verdict `json:"verdict"`
}

// rejection is the cause of a call that a person turned down.
type rejection struct{ reason string }

func (r *rejection) Error() string {
	if r.reason == "" {
		return "it needs approval, and was rejected"
	}
	return "it needs approval, and was rejected: " + r.reason
}

func (b *Book) readTicket(ctx context.Context, ticket string) (*ticketRow, error) {
	data, _, err := b.tickets.Get(ctx, ticket)
	if errors.Is(err, store.ErrNotFound) {
		return nil, ErrNoTicket
	} else if err != nil {
		return nil, err
	}
	return decode[ticketRow](data)
}

// ticketUnused reports whether ticket, which may be "", has certainly launched nothing.
func (b *Book) ticketUnused(ctx context.Context, ticket string) (bool, error) {
	if ticket == "" {
		return false, nil
	}
	row, err := b.readTicket(ctx, ticket)
	if errors.Is(err, ErrNoTicket) {
		return false, nil
	}
	return err == nil && !row.Used, err
}

// writeTicket stores a ticket's row. That outlasts the ticket, so that a call
// which nobody asks for until later still ends as not_sent.
func (o *owner) writeTicket(ctx context.Context, ticket string, used bool) error {
	row := ticketRow{Format: format, Call: o.id, Principal: o.spec.Principal, Session: o.spec.Session, Used: used}
	return o.book.tickets.Put(ctx, ticket, wire.Marshal(row), o.book.options.ApprovalTimeout+o.book.store.Retention())
}

// dropTicket deletes a ticket's row once the log has the change that spent it. It needs mu.
func (o *owner) dropTicket() {
	ticket := o.now.Ticket
	o.now.Ticket, o.now.Hold, o.now.Message = "", nil, ""
	if ticket != "" {
		o.whenSaved(func() { o.book.spawn(func() { o.book.deleteTicket(ticket) }) })
	}
}

func (b *Book) deleteTicket(ticket string) {
	ctx, cancel := context.WithTimeout(b.ctx, storeTimeout)
	defer cancel()
	_ = b.tickets.Delete(ctx, ticket, 0) // a row that stays is good for nothing, and expires
}

// hold puts a stored call under a new ticket.
func (o *owner) hold(ctx context.Context, suspension *Suspension) error {
	ticket := rand.Text()
	if err := o.writeTicket(ctx, ticket, false); err != nil {
		return err
	}
	o.change(func() {
		o.now.Ticket, o.now.Message = ticket, "Waiting for approval: holdfast approve "+ticket
		o.now.Hold = &hold{Expires: time.Now().Add(o.book.options.ApprovalTimeout), Suspension: suspension}
		o.add(Entry{Kind: Held, Ticket: ticket})
		o.announce(o.now.Message, nil)
	})
	return nil
}

// suspend holds a call at its runner's own request.
func (o *owner) suspend(suspension *Suspension) {
	ctx, cancel := context.WithTimeout(o.book.ctx, commandTimeout)
	defer cancel()
	o.change(func() { o.detach() })
	err := o.persist(ctx)
	if err == nil {
		err = o.hold(ctx, suspension)
	}
	if err != nil {
		o.abort(Replied, fmt.Errorf("it asked for approval, and holdfast could not store that: %w", err), "")
	}
}

// decide uses a ticket up. Only a call's owner does, one verdict at a time, and
// nothing is launched until the log has accepted that.
func (o *owner) decide(ctx context.Context, d decision) error {
	o.deciding.Lock()
	defer o.deciding.Unlock()
	o.mu.Lock()
	s, active := o.now, o.active()
	o.mu.Unlock()
	switch {
	case s.Decision == d.ID:
		return nil
	case s.Ticket != d.Ticket || time.Now().After(s.Hold.Expires):
		return ErrNoTicket
	case !active: // the ticket must stay good for the next owner
		return nil
	}
	if err := o.writeTicket(ctx, d.Ticket, true); err != nil {
		return err
	}
	o.change(func() {
		if hook := o.book.options.OnDecision; hook != nil {
			o.whenSaved(func() { hook(o.spec, d.Verdict) })
		}
		o.resolve(d, &rejection{d.Verdict.Reason})
	})
	if s := o.summary(); s.Decision != d.ID && s.Ended() {
		return ErrNoTicket // cancelled meanwhile
	}
	return nil
}

// expire turns down a call that nobody has decided in time.
func (o *owner) expire() {
	o.deciding.Lock()
	defer o.deciding.Unlock()
	if s := o.summary(); s.Hold != nil && time.Now().After(s.Hold.Expires) {
		const reason = "nobody decided in time"
		o.change(func() {
			o.resolve(decision{ID: "expired", Verdict: Verdict{Reason: reason}}, errors.New("it needs approval, and "+reason))
		})
	}
}

// resolve acts on a verdict. A call that is not to run ends for the cause refusal. It needs mu.
func (o *owner) resolve(d decision, refusal error) {
	suspension := o.now.Hold.Suspension
	o.now.Decision = d.ID
	if suspension == nil && !d.Verdict.Approve {
		o.fail(Replied, notSent(refusal))
		return
	}
	o.dropTicket()
	order := Launch{Approved: true}
	if suspension != nil {
		order.Resume = &Resumption{State: suspension.State, Approved: d.Verdict.Approve, Reason: d.Verdict.Reason}
	}
	o.add(Entry{Kind: Released})
	o.launch(order)
}

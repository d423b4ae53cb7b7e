package calls

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// ErrNoTicket is the same for a ticket that is unknown, used, expired or not the caller's to decide.
var ErrNoTicket = errors.New("no call is waiting under that ticket: `holdfast approvals` lists those that are")

// Approval is a call that waits for a verdict.
type Approval struct {
	Ticket    string    `json:"ticket"`
	Principal string    `json:"principal"`
	Server    string    `json:"server"`
	Tool      string    `json:"tool"`
	Arguments wire.Raw  `json:"arguments,omitzero"`
	Summary   string    `json:"summary,omitzero"` // of a call that suspended itself
	Created   time.Time `json:"created"`
	Expires   time.Time `json:"expires"`
}

// Verdict is a person's decision on an [Approval].
type Verdict struct {
	Approve bool   `json:"approve"`
	Reason  string `json:"reason,omitzero"`
	By      string `json:"by,omitzero"`
}

// Approvals lists the held calls of all principals, oldest first.
func (b *Book) Approvals(ctx context.Context) ([]Approval, error) {
	var approvals []Approval
	for stored, err := range b.tickets.All(ctx) {
		if err != nil {
			return nil, err
		}
		row, err := decode[ticketRow](stored.Value)
		if err != nil {
			return nil, err
		}
		_, approval, err := b.heldCall(ctx, stored.Key, row)
		if err == nil {
			approvals = append(approvals, approval)
		} else if !errors.Is(err, ErrNoTicket) {
			return nil, err
		}
	}
	slices.SortFunc(approvals, func(a, b Approval) int { return a.Created.Compare(b.Created) })
	return approvals, nil
}

// Decide uses a ticket, if mayDecide allows it, and returns the call for following.
func (b *Book) Decide(ctx context.Context, ticket string, verdict Verdict, mayDecide func(Approval) bool) (*Call, error) {
	if !wellFormed(ticket) {
		return nil, ErrNoTicket
	}
	row, err := b.readTicket(ctx, ticket)
	if err != nil {
		return nil, err
	}
	c, approval, err := b.heldCall(ctx, ticket, row)
	if err != nil {
		return nil, err
	}
	if !mayDecide(approval) {
		return nil, ErrNoTicket
	}
	verdict.Reason = clip(verdict.Reason)
	if err := c.send(ctx, command{Action: actionDecide, Decision: decision{rand.Text(), ticket, verdict}}); err != nil {
		return nil, err
	}
	return c, nil
}

// heldCall returns the call that waits under ticket.
func (b *Book) heldCall(ctx context.Context, ticket string, row *ticketRow) (*Call, Approval, error) {
	c, err := b.FindAny(ctx, row.Call)
	var s summary
	if err == nil {
		s, err = c.summary(ctx)
	}
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, Approval{}, ErrNoTicket
	case err != nil:
		return nil, Approval{}, err
	case s.Ticket != ticket || time.Now().After(s.Hold.Expires):
		return nil, Approval{}, ErrNoTicket
	}
	return c, approvalOf(&c.spec, &s), nil
}

// approvalOf describes a call that is held.
func approvalOf(spec *Spec, s *summary) Approval {
	approval := Approval{
		Ticket: s.Ticket, Principal: spec.Principal, Server: spec.Server, Tool: spec.Tool,
		Arguments: spec.Arguments, Created: s.Created, Expires: s.Hold.Expires,
	}
	if s.Hold.Suspension != nil {
		approval.Summary = s.Hold.Suspension.Summary
	}
	return approval
}

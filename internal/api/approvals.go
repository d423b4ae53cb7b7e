package api

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/holdfast-mcp/holdfast/gateway"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const maxDecisionBytes = 64 << 10

// Approvals are the held calls, oldest first.
type Approvals struct {
	Approvals []gateway.Approval `json:"approvals"`
}

// Approvals lists the held calls that the client may see.
func (c *Client) Approvals(ctx context.Context) (Approvals, error) {
	return c.fetch[Approvals](ctx, http.MethodGet, "/api/approvals", nil)
}

func (h *handler) approvals(r *http.Request) (any, error) {
	approvals, err := h.gateway.Approvals(r.Context(), caller(r))
	return Approvals{approvals}, err
}

// A Decision uses a ticket.
type Decision struct {
	Approve bool   `json:"approve"`
	Reason  string `json:"reason,omitzero"`
	// Wait holds the answer back until the call has its own.
	Wait bool `json:"wait,omitzero"`
}

// A Reply is a call's result or its error. It has neither if the call was cancelled, or not waited for.
type Reply struct {
	Result wire.Raw `json:"result,omitzero"`
	Error  wire.Raw `json:"error,omitzero"`
}

// Message returns the reply as a response with no id, or nil if it is empty.
func (r Reply) Message() *wire.Message {
	switch {
	case r.Result != nil:
		return wire.Reply(nil, wire.Result, r.Result)
	case r.Error != nil:
		return wire.Reply(nil, wire.Failure, r.Error)
	}
	return nil
}

// Decide approves or rejects a held call.
func (c *Client) Decide(ctx context.Context, ticket string, decision Decision) (Reply, error) {
	return c.fetch[Reply](ctx, http.MethodPost, "/api/approvals/"+url.PathEscape(ticket), decision)
}

func (h *handler) decide(r *http.Request) (any, error) {
	var decision Decision
	// A misspelt "approve" must not pass for a rejection.
	if err := json.UnmarshalRead(io.LimitReader(r.Body, maxDecisionBytes), &decision, json.RejectUnknownMembers(true)); err != nil {
		return nil, errorf(http.StatusBadRequest, `the body must be like {"approve": true, "reason": "...", "wait": false}, in at most 64 KiB`)
	}
	verdict := gateway.Verdict{Approve: decision.Approve, Reason: decision.Reason}
	decided, err := h.gateway.Decide(r.Context(), caller(r), r.PathValue("ticket"), verdict)
	if errors.Is(err, gateway.ErrNoTicket) {
		return nil, errorf(http.StatusNotFound, "%v", gateway.ErrNoTicket)
	}
	if err != nil || !decision.Wait {
		return Reply{}, err
	}

	answer, err := decided.Result(r.Context())
	switch {
	case err != nil:
		return nil, errorf(http.StatusServiceUnavailable, "the decision stands, but the call's answer could not be read: %v", err)
	case answer == nil:
		return Reply{}, nil
	case answer.Kind == wire.Failure:
		return Reply{Error: answer.RawBody()}, nil
	}
	return Reply{Result: answer.RawBody()}, nil
}

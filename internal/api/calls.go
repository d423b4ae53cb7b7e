package api

import (
	"net/http"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/telemetry"
)

// calls lists the latest calls that have ended, oldest first. Given the time of the last one that
// the caller has, it lists only those that came after.
func (h *handler) calls(r *http.Request) (any, error) {
	var after time.Time
	if text := r.URL.Query().Get("after"); text != "" && after.UnmarshalText([]byte(text)) != nil {
		return nil, errorf(http.StatusBadRequest, "after must be the time of a call, such as 2030-01-02T03:04:05.678Z")
	}
	p := caller(r)
	calls := h.recorder.Recent(after, func(call *telemetry.Record) bool { return p.Admin || call.Principal == p.Name })
	return map[string]any{"calls": calls}, nil
}

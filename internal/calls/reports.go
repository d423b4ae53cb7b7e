package calls

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	// reportQuota is how many bytes of notifications a call may store freely.
	// Past that it keeps one a second, so that one chatty tool cannot fill the store.
	reportQuota = 64 << 20
	// maxMessage bounds State.Message, which every record repeats.
	maxMessage = 1024
	// quietLimit is how long a call goes without progress before holdfast reports
	// some, for clients whose timeout that resets.
	quietLimit = 15 * time.Second
)

// reports is what an owner knows of its call's notifications.
type reports struct {
	bytes    int       // of the quota, used
	rationed time.Time // when the latest one past the quota was kept
	progress time.Time // when the latest progress was reported
}

func (r *reports) admit(size int) bool {
	if r.bytes += size; r.bytes <= reportQuota {
		return true
	}
	if time.Since(r.rationed) < time.Second {
		return false
	}
	r.rationed = time.Now()
	return true
}

// report adds a notification of the server's.
func (o *owner) report(m *wire.Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.active() {
		return
	}
	if o.saving.wanted && !o.reports.admit(m.Size()) {
		o.now.Seq++ // followers count the gap as skipped
		return
	}
	if m.Method == wire.Progress {
		m = o.progress(m)
	}
	o.add(Entry{Kind: Notified, Message: m})
	o.publish()
}

// progress takes in a progress report, and returns it with a value that
// increases, as a second attempt's need not. It needs mu.
func (o *owner) progress(m *wire.Message) *wire.Message {
	if text := m.Body.Text("message"); text != "" {
		o.now.Message = clip(text)
	}
	value, err := strconv.ParseFloat(string(m.Body.Get("progress")), 64)
	if err != nil {
		return m
	}
	raised := o.raise(value)
	if raised == value {
		return m
	}
	copied := *m
	copied.Body = m.Body.With("progress", wire.Marshal(raised))
	return &copied
}

// raise moves the high-water mark to value, or as little as it can if value is
// not above it, and returns the new mark. It needs mu.
func (o *owner) raise(value float64) float64 {
	if mark := o.now.Progress; mark != nil && value <= *mark {
		const step = 1e-6 // small beside any real progress, yet readable
		value = max(*mark+step, math.Nextafter(*mark, math.MaxFloat64))
	}
	o.now.Progress, o.reports.progress = &value, time.Now()
	return value
}

// announce reports progress of holdfast's own, if the client wants progress. It needs mu.
func (o *owner) announce(text string, meta wire.Object) {
	if o.spec.ProgressToken == nil {
		return
	}
	m := wire.NewNotification(wire.Progress, wire.Object{
		{Name: wire.MetaProgressToken, Value: o.spec.ProgressToken},
		{Name: "progress", Value: wire.Marshal(o.raise(0))},
		{Name: "message", Value: wire.Quote(text)},
	})
	m.Meta = meta
	o.add(Entry{Kind: Notified, Message: m})
}

// quiet reports whether the call is due a sign of life. It needs mu.
func (o *owner) quiet() bool {
	return o.spec.ProgressToken != nil && !o.now.IsTask &&
		time.Since(o.now.Created) >= quietLimit && time.Since(o.reports.progress) >= quietLimit
}

func clip(text string) string {
	if len(text) <= maxMessage {
		return text
	}
	return strings.ToValidUTF8(text[:maxMessage], "") + "…"
}

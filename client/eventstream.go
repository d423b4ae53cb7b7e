package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/wait"
	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	defaultRetry  = 500 * time.Millisecond
	shortestRetry = 10 * time.Millisecond
	longestRetry  = 5 * time.Minute
	resumeTries   = 5 // in a row, that open no stream

	// streamWait is how long Connect waits for a stream that the server may use at once.
	streamWait = time.Second
)

// bookmark is where an event stream was left, and when to come back.
type bookmark struct {
	id    string
	retry time.Duration
}

func (b *bookmark) delay() time.Duration {
	return min(max(cmp.Or(b.retry, defaultRetry), shortestRetry), longestRetry)
}

// readEvents passes on a stream's messages. It returns nil once via has its answer, and otherwise why the stream ended.
func (r *remote) readEvents(events *wire.EventReader, via *exchange, mark *bookmark) error {
	for via == nil || r.conn.awaits(via) {
		event, err := events.Next()
		if err != nil {
			return fmt.Errorf("the server's event stream ended early: %w", err)
		}
		mark.id, mark.retry = cmp.Or(event.ID, mark.id), cmp.Or(event.Retry, mark.retry)
		if len(event.Data) > 0 && (event.Type == "" || event.Type == "message") {
			r.conn.receive(event.Data, via)
		}
	}
	return nil
}

func (r *remote) events(body io.Reader) *wire.EventReader {
	return wire.NewEventReader(body, r.conn.cfg.MaxMessageBytes)
}

// get opens an event stream, after the event with that id if there is one.
func (r *remote) get(ctx context.Context, lastID string, p *pass) (io.ReadCloser, error) {
	header := r.sessionHeader()
	header.Set("Accept", eventStream)
	if lastID != "" {
		header.Set(wire.HeaderLastEventID, lastID)
	}
	response, err := r.courier.do(ctx, errand{method: http.MethodGet, url: r.url, header: header, pass: p})
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK || !isEventStream(response) {
		_ = response.Body.Close()
		return nil, &StatusError{Code: response.StatusCode}
	}
	return response.Body, nil
}

// isFinalRefusal reports whether asking for a stream again would get the same error.
func isFinalRefusal(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	passing := ok && (status.Code >= http.StatusInternalServerError ||
		status.Code == http.StatusConflict || status.Code == http.StatusTooManyRequests)
	return ok && !passing
}

// followAnswer reads the stream that answers x. In the session era it resumes one that breaks.
func (r *remote) followAnswer(ctx context.Context, x *exchange, body io.Reader) error {
	if x.isWork() {
		x.pass.pin()
	}
	var mark bookmark
	err := r.readEvents(r.events(body), x, &mark)
	for failures := 0; err != nil && mark.id != "" && x.era == SessionEra && failures < resumeTries; {
		if _, tooLarge := errors.AsType[*wire.TooLargeError](err); tooLarge || isFinalRefusal(err) || !wait.Sleep(ctx, mark.delay()<<failures) {
			break
		}
		var resumed io.ReadCloser
		if resumed, err = r.get(ctx, mark.id, x.pass); err != nil {
			err = fmt.Errorf("the server's event stream broke and could not be resumed: %w", err)
			failures++
			continue
		}
		failures, err = 0, r.readEvents(r.events(resumed), x, &mark)
		_ = resumed.Close()
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// openSharedStream keeps open the GET stream, which carries what belongs to no request.
func (r *remote) openSharedStream(ctx context.Context) {
	tried := make(chan struct{})
	r.crew.spawn(func() { r.keepSharedStream(sync.OnceFunc(func() { close(tried) })) })
	select {
	case <-tried:
	case <-ctx.Done():
	case <-time.After(streamWait):
	}
}

func (r *remote) keepSharedStream(tried func()) {
	var (
		ctx    = r.conn.open
		mark   bookmark
		pace   backoff
		worked bool
	)
	for {
		opened := time.Now()
		body, err := r.get(ctx, mark.id, nil)
		tried()
		status, _ := errors.AsType[*StatusError](err)
		switch {
		case err == nil:
			if worked && mark.id == "" {
				r.conn.announceGap()
			}
			worked = true
			r.doubted.Store(false)
			if _, tooLarge := errors.AsType[*wire.TooLargeError](r.readEvents(r.events(body), nil, &mark)); tooLarge {
				mark.id = "" // resuming would bring the same event
			}
			r.doubted.Store(r.session.Load() != nil)
			_ = body.Close()
		case !isFinalRefusal(err):
			r.noteFailure(err, nil)
		case !worked:
			return // the server offers no such stream
		case r.session.Load() != nil && refusesSession(status.Code) && r.refusesPing(ctx):
			r.conn.end(ErrSessionLost)
		default:
			mark.id = ""
		}
		if !wait.Sleep(ctx, max(pace.after(opened), min(mark.retry, longestRetry))) {
			return
		}
	}
}

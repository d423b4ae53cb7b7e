package pool

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-mcp/holdfast/client"
	"github.com/holdfast-mcp/holdfast/internal/wait"
)

const (
	pingInterval = 30 * time.Second
	pingTimeout  = 10 * time.Second
)

// watchHealth replaces a server that has nothing to do and does not answer.
func (in *instance) watchHealth(ctx context.Context) {
	ignores := func(request func(context.Context) error) bool {
		ctx, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		return errors.Is(request(ctx), context.DeadlineExceeded) && in.silence() >= pingInterval
	}
	for pause := pingInterval; wait.Sleep(ctx, pause); {
		if pause = pingInterval - in.silence(); pause > 0 {
			continue
		}
		// Some servers meet a method that they lack with silence.
		if pause = pingInterval; ignores(in.conn.Ping) && ignores(in.askForTools) {
			in.connection.lose(in, errors.New("it answered neither a ping nor tools/list"))
		}
	}
}

func (in *instance) askForTools(ctx context.Context) error {
	_, err := in.conn.Do(ctx, client.Request{Method: lists[toolList].method, Limits: client.Relay}, client.Host{})
	return err
}

// silence returns the time since the server answered a call, or zero while it has one running.
func (in *instance) silence() time.Duration {
	in.connection.pool.mu.Lock()
	defer in.connection.pool.mu.Unlock()
	if len(in.calls) > 0 {
		return 0
	}
	return time.Since(in.lastHeard)
}

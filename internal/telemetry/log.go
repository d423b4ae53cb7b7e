package telemetry

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"time"
)

const (
	logQueueBytes = 4 << 20
	// lastWords is how long the end of the log may keep the process from exiting.
	lastWords = time.Second
)

// NewLogger returns a logger that never waits for its reader: it drops lines, and later says how many.
// handler formats for a writer. Call flush at the end.
func NewLogger(w io.Writer, handler func(io.Writer) slog.Handler) (logger *slog.Logger, flush func()) {
	direct := slog.New(handler(w))
	lines := newQueue(logQueueBytes, 0, func(lines [][]byte, dropped int) {
		for _, line := range lines {
			_, _ = w.Write(line) // there is nowhere to report it
		}
		if dropped > 0 {
			direct.Warn("log lines were dropped, since they were not read in time", "lines", dropped)
		}
	})
	return slog.New(handler(queuedWriter{lines})), func() {
		ctx, cancel := context.WithTimeout(context.Background(), lastWords)
		defer cancel()
		_ = lines.close(ctx)
	}
}

type queuedWriter struct{ lines *queue[[]byte] }

func (w queuedWriter) Write(line []byte) (int, error) {
	w.lines.put(new(slices.Clone(line)), len(line))
	return len(line), nil
}

package pool

import (
	"context"
	"iter"
	"strings"
	"sync"
	"time"
)

const (
	logLines     = 1000 // kept for each server name
	logLineBytes = 2000
	logServers   = 256
)

// LogLine is a line of a server's stderr, a stray line of its stdout, a log message that it sent,
// or a failure of its own, with the server's secrets masked. Text may hold control characters.
type LogLine struct {
	Time       time.Time `json:"time"`
	Connection uint64    `json:"connection"` // the [Status.ID]
	Principal  string    `json:"principal,omitzero"`
	Text       string    `json:"text"`
}

// logBook keeps the latest lines of each server, across its connections and restarts.
type logBook struct {
	mu      sync.Mutex // may be taken under Pool.mu
	rings   map[string]*logRing
	changed chan struct{} // closed by the next line; nil while nobody follows
}

type logRing struct {
	lines []LogLine // line n is at n % logLines
	total int
}

func (b *logBook) add(server string, line LogLine) {
	line.Time = time.Now()
	if len(line.Text) > logLineBytes {
		line.Text = strings.ToValidUTF8(line.Text[:logLineBytes], "") + "…"
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	ring := b.rings[server]
	if ring == nil {
		if b.rings == nil {
			b.rings = map[string]*logRing{}
		}
		ring = &logRing{}
		putBounded(b.rings, server, ring, logServers)
	}
	if len(ring.lines) < logLines {
		ring.lines = append(ring.lines, line)
	} else {
		ring.lines[ring.total%logLines] = line
	}
	ring.total++
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// since returns the lines from number from on that are still kept, the number of the next line,
// and a channel that is closed when there may be more.
func (b *logBook) since(server string, from int) (lines []LogLine, next int, more <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ring := b.rings[server]; ring != nil {
		next = ring.total
		for n := max(from, next-logLines); n < next; n++ {
			lines = append(lines, ring.lines[n%logLines])
		}
	}
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return lines, next, b.changed
}

// Logs yields the latest 1,000 lines of the servers with that name, oldest first. With follow it
// goes on until ctx ends or the pool has stopped; a slow reader misses lines and delays nothing.
func (p *Pool) Logs(ctx context.Context, server string, follow bool) iter.Seq[LogLine] {
	return func(yield func(LogLine) bool) {
		for from := 0; ; {
			lines, next, more := p.logs.since(server, from)
			for _, line := range lines {
				if !yield(line) {
					return
				}
			}
			if from = next; !follow {
				return
			}
			select {
			case <-more:
			case <-ctx.Done():
				return
			case <-p.stopped:
				return
			}
		}
	}
}

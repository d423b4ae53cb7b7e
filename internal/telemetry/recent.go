package telemetry

import (
	"io"
	"os"
	"slices"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

const (
	recentCalls   = 10_000
	recentUnknown = 1_000
	// historyBytes is how much of the audit log's end is read for the calls of earlier runs.
	historyBytes = 4 << 20
)

// recent keeps the latest calls. The ones that may have run have a ring of their own, so that a busy night does not push them out.
type recent struct {
	// history gives the calls of earlier runs. It reads the file when it is first asked, to keep the start quick.
	history func() []Record

	mu              sync.Mutex
	others, unknown ring
}

type ring struct {
	records []Record
	oldest  int
}

func (r *ring) add(record *Record, size int) {
	if len(r.records) < size {
		r.records = append(r.records, *record)
		return
	}
	r.records[r.oldest] = *record
	r.oldest = (r.oldest + 1) % size
}

func newRecent(auditPath string) *recent {
	var end int64
	if info, err := os.Stat(auditPath); err == nil {
		end = info.Size()
	}
	return &recent{history: sync.OnceValue(func() []Record { return readHistory(auditPath, end) })}
}

func (r *recent) add(record *Record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if record.Outcome == "unknown" {
		r.unknown.add(record, recentUnknown)
	} else {
		r.others.add(record, recentCalls)
	}
}

func (r *recent) list(keep func(*Record) bool) []Record {
	r.mu.Lock()
	all := slices.Concat(r.others.records, r.unknown.records)
	r.mu.Unlock()
	if len(all) < recentCalls { // or the file may have been rotated since the start
		all = append(all, r.history()...)
	}
	all = slices.DeleteFunc(all, func(record Record) bool { return !keep(&record) })
	slices.SortFunc(all, func(a, b Record) int { return b.Time.Compare(a.Time) })
	others := 0
	return slices.DeleteFunc(all, func(record Record) bool {
		if record.Outcome != "unknown" {
			others++
		}
		return record.Outcome != "unknown" && others > recentCalls
	})
}

// readHistory reads the calls before end. It passes over what it cannot read: a line cut short, or one of a newer format.
func readHistory(path string, end int64) (records []Record) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	start := max(0, end-historyBytes)
	for lines := wire.NewLineReader(io.NewSectionReader(file, start, end-start), historyBytes); ; {
		text, err := lines.Next()
		if err != nil {
			return records
		}
		var record Record
		if wire.Unmarshal(text, &record) == nil && record.Format == format && record.Kind == "call" {
			records = append(records, record)
		}
		wire.Free(text)
	}
}

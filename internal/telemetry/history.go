package telemetry

import (
	"io"
	"os"
	"slices"
	"sync"

	"github.com/holdfast-mcp/holdfast/internal/wire"
)

// historyBytes is how much of the audit log's end is read for the calls of earlier runs.
const historyBytes = 4 << 20

// history returns a function for the last calls that the audit log has now, oldest first.
// It reads them when it is first called, to keep the start quick.
func history(path string) func() []Record {
	then, err := os.Stat(path)
	if err != nil {
		return func() []Record { return nil }
	}
	return sync.OnceValue(func() []Record {
		file, err := os.Open(path)
		if err != nil {
			return nil
		}
		defer file.Close()
		if now, err := file.Stat(); err != nil || !os.SameFile(then, now) { // it has been rotated
			return nil
		}
		start := max(0, then.Size()-historyBytes)
		return readCalls(io.NewSectionReader(file, start, then.Size()-start))
	})
}

// readCalls passes over what it cannot read: a line cut short, or one of a newer format.
func readCalls(log io.Reader) (calls []Record) {
	for lines := wire.NewLineReader(log, historyBytes); ; {
		text, err := lines.Next()
		if err != nil {
			slices.SortFunc(calls, func(a, b Record) int { return a.Time.Compare(b.Time) })
			return calls
		}
		var record Record
		if wire.Unmarshal(text, &record) == nil && record.Format == format && record.Kind == "call" {
			calls = append(calls, record)
		}
		wire.Free(text)
	}
}
